/* What a processor has learnt of each block from the runs that the pipeline timed, and when it
 * times another. */
#pragma once

#include "translator/instruments/simulation/processor.h"

enum {
    RETIRING_BITS = 29, /* enough for WORDS_AT_ONCE */
    NO_SUCCESSOR = 1,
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

void history_begin(struct processor *processor);
/* Until the pipeline has seen it, its slow instructions are taken to wait for each other. */
void history_meet(struct processor *processor, struct block_history *history);
void history_learn(struct processor *processor, struct block_history *history, uint64_t core,
                   struct running_mean waited);
void history_renew_credit(struct processor *processor, struct block_history *history);
