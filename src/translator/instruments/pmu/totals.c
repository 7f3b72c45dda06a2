/* A sum over all blocks would take longer the more code there is. So blocks also add their weights
 * straight to the totals that events need. Amounts are kept as totals anyway. */
#include "translator/instruments/pmu/totals.h"

#include "translator/core/instrument.h"
#include "translator/instruments/counting.h"
#include "translator/instruments/pmu/needs.h"

#define NEEDED_EACH(count)                                                                         \
    for (int(count) = 0; (count) < ENGINE_COUNTS; (count)++)                                       \
        if (instruments.totalled_counts >> (count)&1)

uint64_t totals_sum(const struct arena_task *task, uint64_t counts)
{
    const struct thread_slab *slab = slab_of(task);
    uint64_t sum = sum_of_counts(slab->amounts[VERSION_COUNTED], counts >> ENGINE_COUNTS) +
                   sum_of_counts(slab->amounts[VERSION_UNCOUNTED], counts >> ENGINE_COUNTS);
    for (counts %= 1 << ENGINE_COUNTS; counts; counts &= counts - 1) {
        int count = __builtin_ctzll(counts);
#pragma GCC unroll 16
        for (int lane = 0; lane < TOTAL_LANES; lane++)
            sum += slab->totals[count][lane];
    }
    return sum;
}

static bool start(void)
{
    return instruments.totalled_counts;
}

/* With those of the blocks before it in its trace. */
static const struct weights *weights_of(const struct cache *cache, const struct block *block)
{
    return &cache->image->weights[block_number(cache, block)];
}

static void count(const struct translation *translation, struct insertion *at)
{
    const struct weights *weights = weights_of(translation->source.cache, translation->block);
    uint32_t number = block_number(translation->source.cache, translation->block);
    uint32_t lane = process_needs.samples ? 0 : number % TOTAL_LANES;
    NEEDED_EACH (i)
        if (weights->of[i])
            emit_add(at,
                     offsetof(struct thread_slab, totals) +
                         (i * TOTAL_LANES + lane) * sizeof(uint64_t),
                     weights->of[i]);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    const struct weights *all = weights_of(thread->cache, block);
    struct weights rest = counting_weights(thread->cache, block, done, block->step_count - done);
    NEEDED_EACH (i)
        thread->slab->totals[i][0] += (was_counted ? 0 : all->of[i]) - rest.of[i];
}

const struct instrument pmu_totals = {start, .is_plain = true, .count = count,
                                      .interrupted = interrupted};
