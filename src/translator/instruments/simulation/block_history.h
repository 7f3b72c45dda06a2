/* What a processor has learnt of each block from the runs that the pipeline timed, and when it
 * times another. */
#pragma once

#include "translator/instruments/simulation/processor.h"

enum {
    RETIRING_BITS = 29 /* enough for a whole log */
};

/* One thread's experience of one block. It fills a cache line. */
struct block_history {
    _Alignas(64) uint32_t *first_line, *last_line; /* in the instruction cache's last_use */
    /* Its share of the width, and above that the rest of what a run takes. One sum adds both. */
    uint64_t ticks;
    uint32_t steady_successor; /* which needs no prediction, if `successor_mask` is not 0 */
    uint32_t successor_mask;
    int16_t credit;
    uint8_t access_count;
    int8_t call_depth_change;
    struct branch_habit habit;
    uint16_t samples;
    uint32_t sampled_ticks;
    uint32_t miss_ticks, waited_ticks; /* of the sampled misses: their latency, and what showed */
    /* For the predictor, and never 0. Its number would depend on the order of translation. */
    uint32_t name;
};

static inline uint32_t retiring_part(uint64_t ticks)
{
    return ticks % (1ULL << RETIRING_BITS);
}

static inline uint64_t core_part(uint64_t ticks)
{
    return ticks >> RETIRING_BITS;
}

static inline const struct simulated_block *block_of(const struct processor *processor,
                                                     const struct block_history *history)
{
    return &simulated_blocks[history - processor->blocks];
}

static inline void charge_untimed_miss(struct processor *processor,
                                       const struct block_history *history, uint64_t ticks)
{
    struct running_mean share =
        history->miss_ticks ? (struct running_mean){history->waited_ticks, history->miss_ticks}
                            : processor->waited_share;
    processor->amounts[AMOUNT_MEMORY_CYCLES] += ticks * share.sum / share.weight;
}

/* Until the pipeline has seen it, its slow instructions are taken to wait for each other. */
void history_meet(struct processor *processor, struct block_history *history);
void history_learn(struct processor *processor, struct block_history *history, uint64_t core,
                   struct running_mean waited);
void history_renew_credit(struct processor *processor, struct block_history *history);
