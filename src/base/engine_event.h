/* The kernel's generic hardware and cache events, as sums of the exact engine's counts. */
#pragma once

#include "base/engine_call.h"

#define ALL_CYCLES AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES)
#define ALL_BRANCH_MISSES AMOUNT_BITS(CONDITIONAL_MISSES, RETURN_MISSES)
#define ALL_L2_MISSES AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES)
#define ALL_LLC_MISSES AMOUNT_BITS(LLC_FETCH_MISSES, LLC_PREFETCH_MISSES)

/* Takes the fields of a perf_event_attr, and gives a mask of counts, or 0 if there is none. */
uint64_t engine_event_counts(uint32_t type, uint64_t config);
