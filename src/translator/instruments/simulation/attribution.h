/* Charging simulated counts to one thread's instructions (exact/charge_list.h) and to its paths of
 * calls (exact/call_tree.h). Nothing here needs the lock. */
#pragma once

#include "exact/call_tree.h"
#include "exact/charge_list.h"
#include "translator/core/thread.h"
#include "translator/instruments/simulation/blocks.h"

/* The two counts that every run of a block has, and that its instructions share. */
enum shared_count {
    SHARED_RETIRING,
    SHARED_CORE,
    SHARED_COUNTS
};

struct attribution {
    const struct thread *thread;
    const struct model *model;
    uint64_t wanted; /* a bit for each recorded amount, but for the shared ones */
    bool wants_shared;
    uint8_t columns[AMOUNT_COUNT]; /* of a node. 0 for an amount that is not recorded. */
    struct charge_chunk *chunk;
    uint64_t accesses_to_sample; /* the next sample included */
    uint64_t random_state;

    /* These only save making a second charge for the same thing. */
    struct block_charges {
        uint64_t *amounts[SHARED_COUNTS];
    } * blocks; /* by number */
    uint32_t relocations;
    struct charge **index;
    size_t index_size, index_count;
    uint64_t unwanted; /* takes a shared count that is not recorded */
};

/* It must be zeroed or open. What the thread has been charged stays where it is. */
void attribution_open(struct attribution *attribution, const struct thread *thread,
                      const struct model *model);
void attribution_close(struct attribution *attribution);
/* Comes before each reading of the log. */
void attribution_resume(struct attribution *attribution, const struct thread *thread);

void attribute_to_instruction(struct attribution *attribution, uint64_t location,
                              struct call_node *node, enum engine_amount amount, uint64_t value);

/* Keeps the sample, and sets `accesses_to_sample` for the next. */
void attribution_add_sample(struct attribution *attribution, struct sampled_access access);

/* Fills in the `amounts` of that block. */
void attribution_meet_block(struct attribution *attribution, uint32_t number,
                            uint64_t *amounts[SHARED_COUNTS]);

static inline void attribute_to_block(struct attribution *attribution, uint32_t number,
                                      struct call_node *node, uint64_t retiring, uint64_t core)
{
    if (!attribution->wants_shared)
        return;
    uint64_t **amounts = attribution->blocks[number].amounts;
    if (__builtin_expect(!*amounts, 0))
        attribution_meet_block(attribution, number, amounts);
    *amounts[SHARED_RETIRING] += retiring;
    *amounts[SHARED_CORE] += core;
    if (attribution->columns[AMOUNT_RETIRING_CYCLES])
        node->columns[attribution->columns[AMOUNT_RETIRING_CYCLES]] += retiring;
    if (attribution->columns[AMOUNT_CORE_CYCLES])
        node->columns[attribution->columns[AMOUNT_CORE_CYCLES]] += core;
}
