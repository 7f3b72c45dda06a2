/* Filling a profile: from perf.data files, or from the kernel's records as they arrive. */
#pragma once

#include "base/scope.h"
#include "object/build_id.h"
#include "perfdata/format.h"
#include "profile/profile.h"

#define PERFS_OFF_CPU_EVENT "offcpu-time"

enum profile_inlining {
    INLINE_IN_STACKS, /* inlined functions are named in events that have stacks */
    INLINE_ALWAYS,
    INLINE_NEVER
};

/* A sample is kept if it passes all of these. Zeroed, they keep everything. */
struct profile_filter {
    const char *threads;   /* a comma list of thread IDs, and patterns for threads' names */
    const char *processes; /* a comma list of process IDs */
    const char *function;  /* a pattern that some function of the stack must match */
    const char *object;    /* a pattern for the object that the sample was taken in */
    uint64_t from, until;  /* ns after the first sample; `until` 0 is the end */
};

struct profile_options {
    struct profile_filter filter;
    enum profile_inlining inlining;
    bool lines; /* each line of a function is a function of its own in the profile's stacks */
    /* Fills the hits of an exact recording by instruction, and its call sites. That takes far
     * more memory than a hit for each function. */
    bool instructions;
    bool skips_runtime_source; /* the C library's lines say little, and are slow to read */
    /* A call site leaves out calls from inside its callee, and not only those from inside itself.
     */
    bool sites_sum_to_totals;
    bool splits_core_types; /* of a hybrid CPU, whose events are otherwise summed */
    bool debuginfod;
    bool uses_cache;  /* the user's folder for the names of the kernel and of libraries */
    const char *root; /* a copy of the recorded machine's files, or NULL */
    bool off_cpu;     /* time off the CPU is an event even where no stacks were recorded for it */
    bool memory, branches; /* fill those histograms */
    size_t timeline_limit; /* about the most points to keep of one event; 0 keeps none */
    /* Called now and then with the bytes read so far. `size` is 0 for a pipe. May be NULL. */
    void (*progress)(void *context, uint64_t done, uint64_t size);
    void *progress_context;
    /* For a live source, which opened each file when it was mapped: its object, or NULL. The
     * profile only borrows it. May be NULL. */
    struct object *(*find_opened)(void *context, const char *path, const struct build_id *id);
    void *find_opened_context;
};

/* Adds the recording at `path`, or on standard input for "-". Events of one name merge. */
int profile_load(struct profile *profile, const char *path, const struct profile_options *options,
                 tly_error *error);

/* After the last recording: keeps the events that match the pattern or, if that is NULL, those that
 * have anything to show. Fails, and lists the events, if none matches. The events' numbers change.
 */
int profile_choose_events(struct profile *profile, const char *pattern, tly_error *error);

/* Fills a profile from live records. The profile is valid between calls, and must outlive the
 * feed. */
struct profile_feed;

int profile_feed_open(struct profile_feed **feed, struct profile *profile,
                      const struct profile_options *options, tly_error *error);
/* Declares the events, which the feed numbers from 0. */
int profile_feed_events(struct profile_feed *feed, const struct recorded_event *events,
                        size_t count, tly_error *error);
/* The profile's event that takes the samples of one of those. */
struct profile_event *profile_feed_event(const struct profile_feed *feed, size_t event);
/* Takes any record of that event's ring, or one made up for a process that was already running.
 * Mappings must come before the samples in them. Copies of user stacks are unwound. It suits a
 * record_sink. */
int profile_feed_record(void *feed, size_t event, const struct perf_event_header *record,
                        tly_error *error);
void profile_feed_close(struct profile_feed *feed);
DEFINE_GUARD(guard_feed, struct profile_feed *, profile_feed_close)
