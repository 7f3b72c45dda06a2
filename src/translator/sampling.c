#include "translator/sampling.h"

#include "translator/accounts.h"
#include "translator/thread.h"

void sampling_take(const struct block *block)
{
    uint64_t *left = thread_slot(SLOT_UNTIL_SAMPLE);
    for (size_t step = 0; step < block->step_count; step++) {
        if (--*left)
            continue;
        thread_add_runs(cache_part_of(block, step, 1), 1);
        *left = arena->sample_period;
    }
    *left += block->step_count;
}

void sampling_take_back(const struct block *block, size_t first)
{
    uint64_t *left = thread_slot(SLOT_UNTIL_SAMPLE);
    for (size_t step = block->step_count; step-- > first;) {
        if ((*left)++ != arena->sample_period)
            continue;
        thread_add_runs(cache_part_of(block, step, 1), -1);
        *left = 1;
    }
}
