/* What a processor's fetches and accesses cost, where the pipeline does not time them. */
#pragma once

#include "translator/instruments/simulation/block_history.h"

/* To save time, it leaves out the lines between the first and the last of a long block. */
static inline bool hits_code(struct caches *caches, const struct block_history *history,
                             uint32_t now)
{
    return first_level_use(&caches->l1i, history->first_line, now) &&
           first_level_use(&caches->l1i, history->last_line, now);
}

/* For a block whose code is not all in the first level. */
void fetch(struct processor *processor, const struct block_history *history);
/* Returns what it would cost if nothing overlapped with it. */
uint64_t miss_data(struct processor *processor, const struct block_history *history, size_t access,
                   uint64_t line, struct miss *miss);
/* Charges a run of the block by what it has learnt. It accessed those addresses. */
void charge_block(struct processor *processor, const struct block_history *history,
                  const uint64_t *first, const uint64_t *end);
/* Each line is one access. Returns as miss_data does. */
uint64_t access_range(struct processor *processor, const struct watched_range *range,
                      uint64_t location);
