/* Counters: each counts one event on one task, as a difference of the task's own totals. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* A new one, in the state that the event was opened in. NULL if there is no room. */
struct counter *counter_create(struct event *event, struct arena_task *task);
/* Leaves what it has counted to its event. */
void counter_end(struct counter *counter);

/* These start and stop counters after a change of `is_enabled`, of a group or of a task's CPU. */
void counters_update_task(struct arena_task *task);
void counters_update_group(const struct event *event);

static inline bool counter_is_counting(const struct counter *counter)
{
    return counter->watches[QUANTITY_COUNT].is_running;
}

uint64_t counter_count(struct counter *counter);
/* The same, but it needs no lock. */
uint64_t counter_peek(const struct counter *counter);
void counter_reset(struct counter *counter);
/* Begins a whole period of that length. */
void counter_set_period(struct counter *counter, uint64_t period);
/* The counter of that event on the same task, or NULL. */
struct counter *counter_beside(const struct counter *counter, uint32_t event);

/* Of one counter, and of all that an event has had. The times are 0 unless they are asked for. */
struct reading counter_read(struct counter *counter, bool with_times);
struct reading event_read(const struct event *event, bool with_times);
/* Whether it was to count a program that ran natively. */
bool event_is_void(const struct event *event);

/* What happens to a task's counters with the task. */
void counters_inherit(const struct arena_task *parent, struct arena_task *child, bool is_thread);
void counters_move(struct arena_task *from, struct arena_task *to);
void counters_pass_exec(struct arena_task *task);
void counters_end_task(struct arena_task *task);
