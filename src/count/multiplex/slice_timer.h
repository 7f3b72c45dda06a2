/* Ends a time slice after a number of events, for --turn EVENT=COUNT.
 *
 * It opens a second counter of that event, because the kernel throttles a counter that overflows
 * too often, which would spoil the reported count. Each thread overflows by its own count. */
#pragma once

#include "count/perf/plan.h"

/* A zeroed one is idle. */
struct slice_timer {
    struct plan *plan;
    bool starts_at_exec;
    ARRAY(int) counters;
    struct pollfd overflows; /* to wait on, while there are counters */
    bool was_blocked;        /* its signal, in this thread */
};

/* It stays idle if the event has no overflow interrupt, or the sets leave no counter free. Whatever
 * this returns, call slice_timer_close in the same thread. */
int slice_timer_open(struct slice_timer *slice_timer, struct plan *plan, struct target *target,
                     tly_error *error);
/* Whether there has been an overflow since the last call. */
bool slice_timer_has_overflowed(struct slice_timer *slice_timer);
void slice_timer_close(struct slice_timer *slice_timer);
