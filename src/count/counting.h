/* Counts a list of events on a target. `stat`, `compare`, tly_measure and every tly_session of a
 * target other than the calling thread go through these steps: counting_open, counting_start,
 * counting_wait and counting_read as often as wanted, counting_finish, and counting_close. */
#pragma once

#include "count/multiplex/slice_timer.h"
#include "count/perf/descendants.h"
#include "count/result/aggregator.h"

struct counting_options {
    enum split_kind split;
    bool starts_disabled;   /* triggers will enable it */
    bool enables_by_thread; /* they do so for each thread, which then needs its own counters */
    bool has_intervals;
    struct multiplex_options multiplexing;
};

struct counting {
    const struct event_list *events;
    struct counting_options options;
    struct target target;
    ARRAY(struct meter *) meters;
    struct counters *counters; /* the perf_event meter, whose event sets we rotate; or NULL */
    /* If set, it may change the status and reason of all the meters' subtotals at each reading. */
    int (*amend)(void *context, bool is_last, subtotal_list *subtotals, tly_error *error);
    void *amend_context;
    struct descendants descendants;
    struct multiplexing multiplexing;
    struct slice_timer slice_timer;
    subtotal_list subtotals;
    struct intern reasons;
    struct aggregator aggregator;
    bool is_finished;
};

enum {
    MOST_EVENTS = 4096
};

/* Opens the target, and the perf_event and rusage meters if any event needs them. Call
 * counting_close whatever it returns. `events` and `spec` must last until then. */
int counting_open(struct counting *counting, const struct event_list *events,
                  const struct target_spec *spec, struct counting_options options,
                  tly_error *error);
/* The same with no meters, for a caller that adds its own. */
int counting_open_target(struct counting *counting, const struct event_list *events,
                         const struct target_spec *spec, struct counting_options options,
                         tly_error *error);
/* Returns a new meter, zeroed past its `struct meter`, or NULL if memory ran out. */
void *counting_add_meter(struct counting *counting, const struct meter_ops *ops);

int counting_start(struct counting *counting, tly_error *error);
/* Calls each meter's `enable`. Any thread may call it. */
int counting_enable(struct counting *counting, pid_t tid, bool is_on, tly_error *error);
/* Waits as target_wait does, and meanwhile does the meters' periodic work. */
int counting_wait(struct counting *counting, uint64_t deadline_ns, tly_error *error);
/* Reads the multiplexed counters, and schedules the next event set if the time slice is over.
 * counting_wait calls it when it is due. */
int counting_multiplex(struct counting *counting, tly_error *error);
/* Brings the aggregator up to date. It does nothing after counting_finish. */
int counting_read(struct counting *counting, tly_error *error);
/* Stops counting, detaches from the target and takes the last reading. */
int counting_finish(struct counting *counting, tly_error *error);
void counting_close(struct counting *counting);
