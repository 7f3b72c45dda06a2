#include "base/engine_event.h"

#include <linux/perf_event.h>
#include <stddef.h>

static const uint64_t hardware[PERF_COUNT_HW_MAX] = {
    [PERF_COUNT_HW_CPU_CYCLES] = ALL_CYCLES,
    [PERF_COUNT_HW_INSTRUCTIONS] = COUNT_BIT(INSTRUCTIONS),
    [PERF_COUNT_HW_CACHE_REFERENCES] = ALL_L2_MISSES,
    [PERF_COUNT_HW_CACHE_MISSES] = ALL_LLC_MISSES,
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = COUNT_BIT(BRANCHES),
    [PERF_COUNT_HW_BRANCH_MISSES] = ALL_BRANCH_MISSES,
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = AMOUNT_BIT(FRONTEND_CYCLES),
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = AMOUNT_BITS(MEMORY_CYCLES, CORE_CYCLES),
    [PERF_COUNT_HW_REF_CPU_CYCLES] = ALL_CYCLES,
};

/* Loads, stores and prefetches; of each, the accesses and the misses. */
static const uint64_t
    caches[PERF_COUNT_HW_CACHE_MAX][PERF_COUNT_HW_CACHE_OP_MAX][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
        [PERF_COUNT_HW_CACHE_L1D] = {{COUNT_BIT(LOADS), AMOUNT_BIT(L1_LOAD_MISSES)},
                                     {COUNT_BIT(STORES), AMOUNT_BIT(L1_STORE_MISSES)}},
        [PERF_COUNT_HW_CACHE_L1I] = {{COUNT_BIT(INSTRUCTIONS), AMOUNT_BIT(L1_FETCH_MISSES)}},
        [PERF_COUNT_HW_CACHE_LL] = {{AMOUNT_BIT(L2_LOAD_MISSES), AMOUNT_BIT(LLC_LOAD_MISSES)},
                                    {AMOUNT_BIT(L2_STORE_MISSES), AMOUNT_BIT(LLC_STORE_MISSES)},
                                    {AMOUNT_BIT(L2_PREFETCH_MISSES),
                                     AMOUNT_BIT(LLC_PREFETCH_MISSES)}},
        [PERF_COUNT_HW_CACHE_DTLB] = {{COUNT_BIT(LOADS), AMOUNT_BIT(TLB_LOAD_MISSES)},
                                      {COUNT_BIT(STORES), AMOUNT_BIT(TLB_STORE_MISSES)}},
        [PERF_COUNT_HW_CACHE_BPU] = {{COUNT_BIT(BRANCHES), ALL_BRANCH_MISSES}},
};

const uint64_t *engine_event_find(uint32_t type, uint64_t config)
{
    uint64_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;
    if (type == PERF_TYPE_HARDWARE && config < PERF_COUNT_HW_MAX)
        return &hardware[config];
    if (type == PERF_TYPE_HW_CACHE && cache < PERF_COUNT_HW_CACHE_MAX &&
        operation < PERF_COUNT_HW_CACHE_OP_MAX && result < PERF_COUNT_HW_CACHE_RESULT_MAX)
        return &caches[cache][operation][result];
    return NULL;
}

uint64_t engine_event_counts(uint32_t type, uint64_t config)
{
    const uint64_t *counts = engine_event_find(type, config);
    return counts ? *counts : 0;
}
