/* What the counters' readings leave out or can't be trusted for, because of how the run went. */
#pragma once

#include "count/meter.h"
#include "count/perf/plan.h"

struct caveats {
    int drop_detector;           /* see drop_detector.h; -1 if there is none */
    const char *unfollowed_note; /* if a split by task has to do without following */
    bool was_switched;           /* the counters may have been off whenever the target ran */
    bool is_one_total;           /* there are no parts or intervals that must add up to it */
    bool has_missed_cpu;         /* one came online under a target of CPUs or cgroups */
};

/* Adds them to the subtotals from `first` on. `is_last` is as for a meter. */
void caveats_add(const struct caveats *caveats, struct plan *plan, const struct target *target,
                 bool is_last, subtotal_list *subtotals, size_t first);
