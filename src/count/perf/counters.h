/* The meter that counts with perf_event. */
#pragma once

#include "count/perf/plan.h"

#include "count/meter.h"

struct counters_options {
    enum split_kind split;
    bool follows_tasks; /* each thread has counters of its own, as a split by thread also gives */
    bool is_held;       /* nothing starts by itself: triggers do that */
    bool has_intervals;
    bool may_raise_limits; /* see limits_raise_files */
    struct multiplex_options multiplexing;
};

struct counters;

/* Opens the events whose index in `wanted` is true. If it has to follow the target, that happens
 * in target_follow. The meter's `close` frees it, also after a failure; close the target first. */
int counters_open(struct counters **counters, const struct event_list *events, const bool *wanted,
                  struct target *target, struct counters_options options, tly_error *error);
struct meter *counters_meter(struct counters *counters);

/* Whether the kernel gives this event nowhere, so that another meter may stand in. If one does, it
 * calls counters_give_up. */
bool counters_was_refused(const struct counters *counters, size_t event);
void counters_give_up(struct counters *counters, size_t event);

/* Starts or stops all counters, or those of one followed thread. Any thread may call these. */
int counters_switch(struct counters *counters, bool is_on, tly_error *error);
int counters_switch_task(struct counters *counters, pid_t tid, bool is_on, tly_error *error);
/* Starts all but those that start at the command's exec. */
int counters_start(struct counters *counters, tly_error *error);

/* Until the counters start, other counters may be opened by it. */
struct plan *counters_plan(struct counters *counters);
/* Whether any event could ever have to wait for a counter. */
bool counters_may_wait(struct counters *counters);
int counters_schedule_set(struct counters *counters, unsigned set, tly_error *error);
