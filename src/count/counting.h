/* Counting a list of events on a target: the meters, and the aggregator that they report to. The
 * steps are counting_open, counting_add_meter for any other meters, counting_start, counting_wait
 * with counting_read as often as wanted, counting_finish and counting_close. */
#pragma once

#include "count/multiplex/slice_timer.h"
#include "count/perf/counters.h"
#include "count/perf/descendants.h"
#include "count/result/aggregator.h"
#include "count/rusage.h"

struct counting {
    const struct event_list *events;
    struct target target;
    struct counters *counters;
    struct rusage_meter *rusage;
    ARRAY(struct meter *) meters;
    bool is_held, is_finished;
    bool rusage_may_stand_in; /* they can't be switched thread by thread */
    struct descendants descendants;
    /* For target_await_background. A meter that knows better than `descendants` replaces it. */
    bool (*is_background_running)(void *context);
    void *background_context;
    struct multiplexing multiplexing;
    struct slice_timer slice_timer;
    subtotal_list subtotals;
    struct aggregator aggregator;
};

enum {
    MOST_EVENTS = 4096
};

/* `elsewhere` is true at the index of each event that another meter will count; it may be NULL.
 * Whatever this returns, call counting_close. `events` and `spec` must last until then. */
int counting_open(struct counting *counting, const struct event_list *events, const bool *elsewhere,
                  const struct target_spec *spec, struct counters_options options,
                  tly_error *error);
/* Takes the meter over, also if it fails. */
int counting_add_meter(struct counting *counting, struct meter *meter, tly_error *error);

int counting_start(struct counting *counting, tly_error *error);
/* Pauses and resumes. */
int counting_switch(struct counting *counting, bool is_on, tly_error *error);
/* As target_wait. */
int counting_wait(struct counting *counting, uint64_t deadline_ns, tly_error *error);
/* Reads the counters for the estimates' sake, and ends the current time slice if the target has got
 * far enough. counting_wait does so when it is due. */
int counting_look(struct counting *counting, tly_error *error);
/* Brings the aggregator up to date. After counting_finish, it stays as it is. */
int counting_read(struct counting *counting, tly_error *error);
/* Stops, lets the target go and takes the last reading. */
int counting_finish(struct counting *counting, tly_error *error);
void counting_close(struct counting *counting);
