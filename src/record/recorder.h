/* Samples a target, and gives a sink self-contained records: stacks are unwound, mappings have
 * build IDs, and processes that were already running are described.
 *
 * Call target_open, recorder_open, recorder_start, recorder_run until the target has ended,
 * recorder_finish, recorder_close and target_close. The sink runs only inside those calls. */
#pragma once

#include "base/intern.h"
#include "event/event.h"
#include "object/build_id.h"
#include "perfdata/format.h"
#include "trigger/trigger.h"

enum call_graph {
    CALL_GRAPH_UNWIND,
    CALL_GRAPH_FRAME_POINTERS,
    CALL_GRAPH_BRANCH_RECORDS,
    CALL_GRAPH_NONE,
};

/* Zeroed, they sample cycles, or the clock if there is no PMU, at about 1 kHz with whole stacks. */
struct record_options {
    const struct event_list *events; /* NULL or empty for the default */
    uint64_t frequency, period;
    enum call_graph call_graph;
    uint64_t ring_pages;
    double jitter_percent;
    uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_ bits */
    struct trigger_options triggers;
    bool blocks;
    const char *model; /* the label of the simulated processor, or NULL */
    bool samples_memory;
    bool records_addresses;
    bool records_off_cpu, records_wall;
    bool carries_names; /* as PERFDATA_EXTENSION_NAMES, for a reader that may not have the files */
};

struct record_sink {
    /* `event` is an index into the statistics' `layouts`. Records come in order of time, nearly.
     * Besides the kernel's kinds there are notes and the ends of rounds; see perfdata/format.h. */
    int (*write)(void *context, size_t event, const struct perf_event_header *record,
                 tly_error *error);
    /* About twice a second, after the statistics. May be NULL. */
    int (*flush)(void *context, tly_error *error);
    void *context;
};

struct recorder;

/* `options` and `target` must outlive the recorder. Whatever it returns, call recorder_close. */
int recorder_open(struct recorder **recorder, const struct record_options *options,
                  struct target *target, tly_error *error);

/* Starts sampling, and starts the target. */
int recorder_start(struct recorder *recorder, const struct record_sink *sink, tly_error *error);
/* As target_wait, while records flow to the sink. `input` may be NULL. */
int recorder_run(struct recorder *recorder, uint64_t deadline_ns, struct pollfd *input,
                 tly_error *error);
/* Stops sampling, calls target_finish, and gives the sink the rest with the final statistics. */
int recorder_finish(struct recorder *recorder, tly_error *error);
/* For profile_options.find_opened: the file that it opened for a mapping of this path and ID, or
 * NULL. */
struct object *recorder_object(void *recorder, const char *path, const struct build_id *id);
void recorder_close(struct recorder *recorder);

/* The figures that were last written to the sink. */
struct record_stats {
    struct perfdata_stats totals;
    /* Each has `totals.event_count` items. The last event brings the mappings, thread names and
     * forks. It has samples only as OFF_CPU_EVENT or WALL_EVENT. */
    const struct recorded_event *layouts; /* of the events' records, as the sink gets them */
    struct perfdata_event_stats *events;
    uint64_t ns_by_state[THREAD_STATES]; /* with --off-cpu or --wall, once it has finished */
    struct intern notes; /* sentences on how the recording differs from what one would assume */
    size_t written_notes;
    const char *model;      /* as in the options */
    uint64_t *exact_totals; /* each event's sum of periods, or NULL if it is not exact */
    uint64_t exact_period;  /* -c */
    bool could_block;       /* --block would work for this recording, and was not given */
};

const struct record_stats *recorder_stats(const struct recorder *recorder);
