/* A task's counts so far, which any process can read in a moment. None of this needs a lock. */
#pragma once

#include "translator/instruments/pmu/events.h"

static inline struct thread_slab *slab_of(const struct arena_task *task)
{
    return arena_slab(arena, task->thread_slab);
}

static inline uint64_t totals_sum(const struct thread_slab *slab, uint64_t counts)
{
    uint64_t amounts = counts >> ENGINE_COUNTS;
    uint64_t sum = 0;
    for (counts %= 1 << ENGINE_COUNTS; counts; counts &= counts - 1)
#pragma GCC unroll 16
        for (int lane = 0; lane < TOTAL_LANES; lane++)
            sum += slab->totals[__builtin_ctzll(counts)][lane];
    return sum + sum_of_counts(slab->amounts[VERSION_COUNTED], amounts) +
           sum_of_counts(slab->amounts[VERSION_UNCOUNTED], amounts);
}

/* Only the difference between two of these means anything. */
static inline uint64_t totals_of(const struct arena_task *task, struct event_code code)
{
    return totals_sum(slab_of(task), code.added) - totals_sum(slab_of(task), code.subtracted);
}

/* Has the task look for overflows before its next block. */
static inline void totals_ask_for_check(const struct arena_task *task)
{
    slab_of(task)->instruction_limit = 0;
}
