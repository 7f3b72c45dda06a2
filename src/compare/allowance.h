/* How much of a count is due to surroundings that differ from the baseline's. A command must keep
 * its variables, but more do no harm, so this is worked out from probes: runs with stand-in
 * variables added. docs/gating.md has the method. */
#pragma once

#include "compare/function_counts.h"
#include "compare/series.h"
#include "compare/surroundings.h"

#define OUTSIDE_BENCHMARKS "[outside the benchmarks]" /* in place of a benchmark's name */

/* In the order in which they run. */
enum probe {
    PROBE_PADDING,    /* gives the cost of one variable */
    PROBE_HERE,       /* has stand-ins for the variables that the baseline lacks */
    PROBE_BASELINE,   /* for those that only it has */
    PROBE_HERE_TWICE, /* shows whether the cost grows faster than their number */
    PROBE_FIRST_STEP, /* each step shifts the program's memory further */
    PROBES_TO_ESTIMATE = PROBE_FIRST_STEP + 2,
    PROBE_COUNT = PROBE_FIRST_STEP + 8
};

/* The true cost is within `doubt` of `cost`. */
struct allowance {
    double cost, doubt;
};

/* A zeroed one allows nothing. */
struct allowances {
    struct difference difference;
    enum probe next;
    struct intern keys;
    /* For each benchmark and event: what each probe added, as a share of the count. */
    ARRAY(struct probed { double added[PROBE_COUNT]; }) probed;
    struct function_counts profile; /* the command's less the cost, or else empty */
};

/* The variables that a probe adds, and then NULL. There are none if it would show nothing. */
int allowances_list(struct allowances *allowances, enum probe probe, stand_ins *list,
                    tly_error *error);
/* For a program that may copy a path whose length differs: that moves its heap. */
uint32_t probe_heap_offset(enum probe probe);
/* Notes what the next probe added to a count. `benchmark` is NULL for the whole command. */
int allowances_note(struct allowances *allowances, const char *benchmark, const char *event,
                    double share, tly_error *error);
struct allowance allowances_of(const struct allowances *allowances, const char *benchmark,
                               const struct series *series);
void allowances_free(struct allowances *allowances);
