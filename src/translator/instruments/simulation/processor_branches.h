/* A processor's branches. They wait in a queue, and are predicted many at a time, since the real
 * CPU would often guess wrong whether a block's branch needs predicting. */
#pragma once

#include "translator/instruments/simulation/block_history.h"

static inline uint32_t successor_key(const struct block_history *successor)
{
    return (uintptr_t)successor;
}

/* Whether a steady branch has led elsewhere. It must then be predicted before it runs again. */
static inline bool surprises(const struct block_history *history,
                             const struct block_history *successor)
{
    return (successor_key(successor) ^ history->last_successor) & history->steady_mask;
}

/* For the front end and for bad speculation. The pipeline will show the same loss, if it is
 * running. */
void charge_penalty(struct processor *processor, enum engine_amount amount, uint64_t ticks);
/* Empties the queue. */
void predict_branches(struct processor *processor);
/* For a call or a return that has taken the return stack's depth out of its range. */
void overflow_return_stack(struct processor *processor, const struct block_history *history);
