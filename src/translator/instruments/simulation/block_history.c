#include "translator/instruments/simulation/block_history.h"

#include "base/array.h"
#include "base/random.h"

#include <string.h>

enum {
    /* A block asks for the pipeline when it has used up its credit, of runs that are not timed. So
     * what is sampled depends on the block's own runs, and little on what ran before. */
    FIRST_CREDIT = 24,
    CREDIT_PER_SAMPLE = 48,
    AGE_PER_CREDIT = 16, /* a sample adds 1 to the age, and a request this much */
    MOST_CREDIT_PER_SAMPLE = 256,
    SAMPLES_PER_REQUEST = 4, /* in credit, since a rare block may get none from its own request */
    MAX_CREDIT = 32000,
    /* A block that is met later may be sampled in its first runs only, which hide behind the cold
     * misses of the code before it. Those samples stand for few runs, and go when it first asks. */
    MAX_COLD_CREDIT = 500,
    WARMING_BLOCKS = 64,
    TIMED_BLOCKS = 256,
    /* Misses are many and unlike each other while the caches fill, so those are not sampled. */
    FIRST_TIMED_BLOCKS = 65536,
    ODD_STRETCHES_FOR_A_CHANGE = 2, /* one may be chance */
    MAX_SAMPLES = 4096,             /* after which older ones count half */
    MAX_MISSES = 1024,              /* likewise, in hits of the last level */
    MAX_CORE_TICKS = 1 << 24,       /* so that WORDS_AT_ONCE of them fit above RETIRING_BITS */
};

/* The block's operations, and its turn among the blocks that look the same. Its address would make
 * mispredictions change by several percent whenever the code merely moved. */
static uint32_t name_of(struct processor *processor, const struct simulated_block *block)
{
    uint64_t hash = block->count;
    for (size_t i = 0; i < block->count; i++) {
        uint64_t word;
        memcpy(&word, &block->operations[i], sizeof word); /* its class, length and registers */
        hash = mix_bits(hash + word);
    }
    uint16_t turn = processor->lookalikes[hash % LENGTH_OF(processor->lookalikes)]++;
    return mix_bits(hash + turn) >> 32 | 1U << 31;
}

void history_begin(struct processor *processor)
{
    processor->timed_blocks_left = processor->parts & SIMULATES_CYCLES ? FIRST_TIMED_BLOCKS : 0;
}

void history_meet(struct processor *processor, struct block_history *history)
{
    const struct model *model = processor->model;
    const struct simulated_block *block = block_of(processor, history);
    enum instruction_kind kind = block->kind;
    bool is_predicted = kind == KIND_CONDITIONAL || kind == KIND_COUNTED_LOOP ||
                        kind == KIND_INDIRECT_JUMP || kind == KIND_INDIRECT_CALL;
    *history = (struct block_history){
        .first_line = block->address / model->line_size % TABLE_LINES,
        .last_line = (block->address + block->size - 1) / model->line_size % TABLE_LINES,
        .last_successor = NO_SUCCESSOR,
        .steady_mask = is_predicted && processor->parts & SIMULATES_BRANCHES ? -1 : 0,
        .credit = FIRST_CREDIT,
        .name = name_of(processor, block),
        .call_depth_change = is_call(kind) - (kind == KIND_RETURN),
    };
    /* That predictor has to see every outcome. */
    if (processor->parts & SIMULATES_TWO_LEVEL_PREDICTOR && EXCHANGE(history->steady_mask, 0))
        history->queued_bytes = sizeof(struct queued_branch);
    for (size_t i = 0; i < QUICK_ACCESSES && i < block->access_count; i++)
        history->access_masks[i] = TABLE_LINES - 1;
    for (size_t i = 0; i < block->count; i++) {
        history->ticks += block->operations[i].is_fused ? 0 : processor->pipeline.ticks_per_slot;
        history->ticks += (uint64_t)model->costs[block->operations[i].class].interval / 2
                          << RETIRING_BITS;
    }
}

/* The longer a block has run, the less another sample tells. */
static uint32_t credit_per_sample(struct block_history *history, unsigned ageing)
{
    history->age =
        MIN(history->age + ageing, (MOST_CREDIT_PER_SAMPLE - CREDIT_PER_SAMPLE) * AGE_PER_CREDIT);
    return CREDIT_PER_SAMPLE + history->age / AGE_PER_CREDIT;
}

/* A loop's cost can change at once, as when its misses cease and no longer hide its arithmetic.
 * Then the pipeline goes on for a while, and the blocks that it meets lose their old samples. */
static void watch_for_change(struct processor *processor, const struct block_history *history,
                             uint64_t core)
{
    processor->expected_ticks += retiring_part(history->ticks) + core_part(history->ticks);
    processor->timed_ticks += retiring_part(history->ticks) + core;
    if (processor->timed_blocks_left % TIMED_BLOCKS)
        return;
    uint64_t expected = EXCHANGE(processor->expected_ticks, 0);
    uint64_t timed = EXCHANGE(processor->timed_ticks, 0);
    bool is_odd = processor->odd_stretches < ODD_STRETCHES_FOR_A_CHANGE &&
                  MAX(expected, timed) > 2 * MIN(expected, timed);
    processor->odd_stretches = is_odd ? processor->odd_stretches + 1 : 0;
    if (is_odd && !processor->timed_blocks_left)
        processor->timed_blocks_left = TIMED_BLOCKS;
}

void history_learn(struct processor *processor, struct block_history *history, uint64_t core,
                   struct running_mean waited)
{
    if (processor->odd_stretches == ODD_STRETCHES_FOR_A_CHANGE && history->samples > TIMED_BLOCKS)
        history->samples = history->sampled_ticks = history->credit = 0;
    watch_for_change(processor, history, core);
    if (history->samples == MAX_SAMPLES || history->sampled_ticks > INT32_MAX) {
        history->samples = (history->samples + 1) / 2;
        history->sampled_ticks /= 2;
    }
    history->sampled_ticks += MIN(core, INT32_MAX);
    history->samples++;
    uint64_t mean = MIN(history->sampled_ticks / history->samples, MAX_CORE_TICKS);
    history->ticks = retiring_part(history->ticks) | mean << RETIRING_BITS;
    history->is_warm |= processor->timed_blocks_left > TIMED_BLOCKS; /* in the first stretch */
    history->credit = MIN(history->credit + credit_per_sample(history, 1),
                          history->is_warm ? MAX_CREDIT : MAX_COLD_CREDIT);
    if (!waited.weight)
        return;
    if (history->miss_ticks > MAX_MISSES * processor->model->levels[LEVEL_LLC].latency) {
        history->miss_ticks /= 2;
        history->waited_ticks /= 2;
    }
    history->miss_ticks += waited.weight;
    history->waited_ticks += waited.sum;
    struct running_mean *all = &processor->waited_share;
    *all = (struct running_mean){all->sum - all->sum / MAX_MISSES + waited.sum,
                                 all->weight - all->weight / MAX_MISSES + waited.weight};
}

void history_renew_credit(struct processor *processor, struct block_history *history)
{
    history->credit = processor->parts & SIMULATES_CYCLES
                          ? SAMPLES_PER_REQUEST * credit_per_sample(history, AGE_PER_CREDIT)
                          : MAX_CREDIT;
    if (processor->timed_blocks_left || !(processor->parts & SIMULATES_CYCLES))
        return;
    if (!history->is_warm)
        history->samples = history->sampled_ticks = 0;
    history->is_warm = true;
    pipeline_restart(&processor->pipeline, processor->model);
    processor->prepaid = 0;
    processor->warming_blocks_left = WARMING_BLOCKS;
    processor->timed_blocks_left = WARMING_BLOCKS + TIMED_BLOCKS;
}
