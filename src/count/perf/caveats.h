/* Adds notes to perf_event counts that are incomplete or suspect because of how the run went. */
#pragma once

#include "count/meter.h"
#include "count/perf/plan.h"

struct caveats {
    int drop_detector;           /* see drop_detector.h; -1 if there is none */
    const char *unfollowed_note; /* set if ptrace could not follow every thread */
    bool was_switched;           /* the counters may have been off whenever the target ran */
    bool is_one_total;           /* there are no parts or intervals that must add up to it */
    bool has_missed_cpu;         /* one came online under a target of CPUs or cgroups */
};

/* Amends the subtotals from index `first` on. `is_last` is as in `struct meter_ops`. */
void caveats_add(const struct caveats *caveats, struct plan *plan, const struct target *target,
                 bool is_last, subtotal_list *subtotals, size_t first);
