/* Finding the instruction that each count and each sampled access belongs to, for a profile. */
#pragma once

#include "translator/instruments/simulation/block_history.h"

static inline bool attributes(const struct processor *processor)
{
    return __builtin_expect(processor->attribution != NULL, 0) &&
           processor->version == VERSION_COUNTED;
}

static inline bool is_sampled(struct processor *processor)
{
    return __builtin_expect(!--processor->attribution->accesses_to_sample, 0);
}

/* Gives an instruction all that has been counted since the last one, but for the shared counts. */
void attribute_counts(struct processor *processor, uint64_t location);
uint64_t last_location(const struct processor *processor, const struct block_history *history);
/* Shares the block's memory cycles out by `weights`, which has one for each instruction. Those
 * cycles must be among the recorded events. */
void attribute_waits(struct processor *processor, const struct simulated_block *block,
                     const uint64_t *weights, uint64_t weight_left);
/* If it misses, `last_miss` must say how. A prefetched line counts as a hit in L2. */
void sample_with_level(struct processor *processor, struct sampled_access access, bool misses);
void sample_access(struct processor *processor, const struct block_history *history, size_t access,
                   uint64_t address, bool misses);
void attribute_miss(struct processor *processor, const struct block_history *history, size_t access,
                    struct miss miss);
