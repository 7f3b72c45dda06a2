/* Tells when the event that paces the turns overflows.
 *
 * It is a second counter of that event, because the kernel stops one that overflows too often, and
 * the count that is shown must be whole. Each thread overflows by its own count. */
#pragma once

#include "count/perf/plan.h"

/* A zeroed one is idle. */
struct pacer {
    struct plan *plan;
    bool starts_at_exec;
    ARRAY(int) counters;
    struct pollfd overflows; /* to wait on, while there are counters */
    bool was_blocked;        /* its signal, in this thread */
};

/* It stays idle if the event has no overflow interrupt, or the sets leave no counter over. Whatever
 * this returns, call pacer_close in the same thread. */
int pacer_open(struct pacer *pacer, struct plan *plan, struct target *target, tly_error *error);
/* Whether there has been an overflow since the last call. */
bool pacer_has_overflowed(struct pacer *pacer);
void pacer_close(struct pacer *pacer);
