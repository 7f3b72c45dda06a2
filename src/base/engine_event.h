/* The kernel's generic hardware and cache events, as sums of the exact engine's counts. */
#pragma once

#include "base/engine_call.h"

#define ALL_CYCLES AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES)
#define ALL_BRANCH_MISSES AMOUNT_BITS(CONDITIONAL_MISSES, RETURN_MISSES)
#define ALL_L2_MISSES AMOUNT_BITS(L2_FETCH_MISSES, L2_PREFETCH_MISSES)
#define ALL_LLC_MISSES AMOUNT_BITS(LLC_FETCH_MISSES, LLC_PREFETCH_MISSES)

/* The virtual PMU also takes this raw code, with a mask of counts in config1, and those of them
 * that are subtracted in config2. The code changes with the counts' numbers, since a program may
 * have the library of another release. */
#define ENGINE_RAW_CODE (UINT64_C(0x7a11) << 48 | AMOUNT_FIRST_SIMULATED << 8 | AMOUNT_COUNT)
/* A file of that PMU in sysfs, with the code and then the mask of all that it offers, in hex. */
#define ENGINE_PMU_FILE "engine_counts"

/* Takes the fields of a perf_event_attr, and gives a mask of counts, or 0 if there is none. */
uint64_t engine_event_counts(uint32_t type, uint64_t config);
/* The same, but NULL if the kernel defines no such generic event. */
const uint64_t *engine_event_find(uint32_t type, uint64_t config);
