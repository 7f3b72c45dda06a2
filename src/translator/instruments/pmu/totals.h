/* A task's counts so far, which any process can read in a moment. None of this needs a lock. */
#pragma once

#include "translator/instruments/pmu/events.h"

static inline struct thread_slab *slab_of(const struct arena_task *task)
{
    return arena_slab(arena, task->thread_slab);
}

/* Of the counts in the mask. Only the difference between two such sums means anything. */
uint64_t totals_sum(const struct arena_task *task, uint64_t counts);

static inline uint64_t totals_of(const struct arena_task *task, struct event_code code)
{
    return totals_sum(task, code.added) - (code.subtracted ? totals_sum(task, code.subtracted) : 0);
}

/* Has the task look for overflows before its next block. */
static inline void totals_ask_for_check(const struct arena_task *task)
{
    slab_of(task)->instruction_limit = 0;
}
