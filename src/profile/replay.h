/* Replays a recording: tracks its threads, mappings and lost samples, and passes on each sample
 * with its stack resolved. Both the profile and `script` are built on this. */
#pragma once

#include "os/perf/decode.h"
#include "perfdata/stream.h"
#include "profile/names.h"
#include "unwind/unwind.h"

struct task {
    int32_t pid, tid;
    const char *name; /* NULL until a record names it */
    ssize_t thread;   /* in the profile, or -1 until replay_thread is asked */
    bool has_ended;
    const char *command_line; /* in a process's first thread; NULL if it is unknown */
};

struct frame {
    uint64_t address;
    uint32_t location;
    bool is_return; /* so the location is that of the byte before */
};

struct resolved_sample {
    const struct sample *fields;
    size_t event; /* in the recording; for a group's sample, each member in turn */
    uint64_t period;
    struct task *task;
    const struct frame *frames; /* the sampled instruction, and then its callers */
    size_t frame_count;
    bool is_cut;
};

struct thread_costs;

struct replay_sink {
    /* These return 0 or a negative errno value. `switched` may be NULL. */
    int (*sample)(void *context, const struct resolved_sample *sample);
    int (*switched)(void *context, struct task *task, uint64_t time, bool is_leaving);
    void *context;
    /* If this is NULL, the call paths of an exact recording come as samples. */
    int (*paths)(void *context, struct thread_costs *thread);
};

struct replay_event {
    uint32_t number;             /* in the profile */
    const char *core_type_event; /* its recorded name, if the profile sums it with others */
    bool has_stacks, has_times, shows_inlined;
    bool has_waits; /* see perfdata_wait */
    /* The kernel tells of loss in the ring, and later for each event. */
    uint64_t lost_in_ring, lost_by_event, throttles;
    struct perfdata_event_stats booked; /* what has been added to the profile */
};

struct replay {
    struct recording recording;
    struct spaces spaces;
    struct names names;
    struct replay_sink sink;
    ARRAY(struct replay_event) events; /* as the recording numbers them */
    /* From Linux 6.0, perf ends a recording with each event's whole loss. That includes what the
     * rings told of, which they charge to whichever event came next. */
    bool has_whole_losses;
    bool has_guests; /* among its samples */
    ARRAY(struct task) tasks;
    struct map task_numbers; /* by thread ID */
    struct map counters;     /* the value that each was last read with, by ID */
    ARRAY(struct frame) frames;
    struct unwinder unwinder;
    ARRAY(struct mapping) code; /* an exact recording's numbered mappings */
    uint64_t skipped_samples;   /* that only summarise its costs */
};

/* `replay` is zeroed and must not move. It adds events and names to the profile, but no weights. */
int replay_open(struct replay *replay, struct profile *profile,
                const struct profile_options *options, struct replay_sink sink, tly_error *error);
/* Plays a whole file, and then adds its statistics and its notes to the profile. */
int replay_file(struct replay *replay, const char *path, tly_error *error);
/* Plays one record of an event that is in a struct replay's `recording`. */
int replay_record(void *replay, const struct perfdata_record *record, tly_error *error);
void replay_close(struct replay *replay);

/* Adds the task if it is new. The pointer holds until the next call. NULL if memory ran out. */
struct task *replay_task(struct replay *replay, int32_t pid, int32_t tid);
/* The task's number in the profile, or -ENOMEM. */
ssize_t replay_thread(struct replay *replay, struct task *task);

/* The parts of a replay. They return 0 or -ENOMEM, and those that parse, -EBADMSG. */

/* events.c: gives the profile the recording's new events; takes a record of loss or throttling;
 * completes the statistics at the end. */
int replay_add_events(struct replay *replay);
/* The label of the processor that simulated that event of the recording, or NULL. */
const char *replay_model_of(const struct replay *replay, size_t event);
int replay_shortfall(struct replay *replay, const struct perfdata_record *record);
int replay_finish_stats(struct replay *replay, const char *path);
/* mappings.c: takes an MMAP, MMAP2 or KSYMBOL record. */
int replay_mapping(struct replay *replay, const struct perfdata_record *record);
/* costs.c: whether the replay takes an exact recording's call paths, and whether it takes its costs
 * at all, in place of its samples; takes an extension. */
bool replay_uses_paths(const struct replay *replay);
bool replay_uses_costs(const struct replay *replay);
int replay_extension(struct replay *replay, const struct perfdata_record *record);
/* frames.c: sets the frames of a sample that was taken in `mode`. They hold until the next call. */
int replay_frames(struct replay *replay, unsigned mode, struct resolved_sample *sample);
