/* A branch predictor after TAGE. It predicts which block comes next, and so serves conditional and
 * indirect branches alike, from the longest history of outcomes that it has seen before. A branch
 * that is predicted correctly takes no conditional jump here, which the real CPU could mispredict.
 */
#pragma once

#include "base/hints.h"
#include "exact/model.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    PREDICTOR_HISTORIES = 3,
    /* The two shorter histories are words, in which each outcome moves the others up that far. */
    SHORT_HISTORY_SHIFT = 8,
    MIDDLE_HISTORY_SHIFT = 2,
    LONG_HISTORY = 256,
};

/* The bits of an entry, from the lowest: its confidence, as that many bits that are set; a hash of
 * the block that it predicts; and its tag. */
enum {
    ENTRY_CONFIDENCE = 7,
    ENTRY_SUCCESSOR = 0xffff << 3,
    ENTRY_TAG_UNIT = 1 << 19,
};

#define HISTORY_FACTOR 0x9e3779b97f4a7c15

/* The part that a loop over many branches keeps in registers. */
struct branch_history {
    uint64_t short_hash, middle_hash;
    uint64_t whole_hash; /* of all outcomes so far */
    uint8_t oldest;      /* in `whole_hashes` */
};

struct predictor {
    struct branch_history history;
    uint64_t whole_hashes[LONG_HISTORY]; /* as of each of the latest outcomes */
    uint64_t long_factor;
    uint64_t index_mask;
    uint64_t random_state;
    uint32_t entries[MAX_MODEL_PREDICTOR_ENTRIES]; /* which all histories share */
};

/* It must be zeroed. */
void predictor_open(struct predictor *predictor, const struct model *model);
/* For all but a confident prediction that was right. `successor` has only the bits of
 * ENTRY_SUCCESSOR. */
bool predictor_learn(struct predictor *predictor, uint32_t *own_entry, uint32_t successor,
                     uint64_t short_hash, uint64_t middle_hash, uint64_t long_hash);

static inline uint32_t *predictor_entry(struct predictor *predictor, uint64_t hash)
{
    return &predictor->entries[hash >> 44 & predictor->index_mask];
}

static inline uint32_t predictor_tag(uint64_t hash)
{
    return hash >> 12 & -ENTRY_TAG_UNIT;
}

static inline uint32_t more_confident(uint32_t entry)
{
    return entry | ((2 * entry + 1) & ENTRY_CONFIDENCE);
}

/* Learns where a branch led, and says whether that was predicted. Both names are those of
 * blocks. A branch that always goes one way tells nothing, and need not come here. */
static inline __attribute__((always_inline)) bool
predictor_update(struct predictor *predictor, struct branch_history *history, uint32_t *own_entry,
                 uint32_t name, uint32_t successor)
{
    uint64_t branch = name * HISTORY_FACTOR, *oldest = &predictor->whole_hashes[history->oldest++];
    const uint64_t hashes[PREDICTOR_HISTORIES] = {
        history->short_hash + branch, history->middle_hash + branch,
        history->whole_hash - *oldest * predictor->long_factor + branch};
    uint64_t outcome = branch * (successor | 1);
    *oldest = history->whole_hash;
    history->short_hash = (history->short_hash << SHORT_HISTORY_SHIFT) + outcome;
    history->middle_hash = (history->middle_hash << MIDDLE_HISTORY_SHIFT) + outcome;
    history->whole_hash = history->whole_hash * HISTORY_FACTOR + outcome;

    successor &= ENTRY_SUCCESSOR;
    uint32_t *longest = own_entry;
#pragma GCC unroll 3
    for (int i = 0; i < PREDICTOR_HISTORIES; i++) {
        uint32_t *entry = predictor_entry(predictor, hashes[i]);
        OPAQUE(entry); /* or the choice becomes a jump */
        longest = (*entry ^ (uint32_t)(hashes[i] >> 12)) < ENTRY_TAG_UNIT ? entry : longest;
    }
    if (__builtin_expect_with_probability((*longest & (ENTRY_SUCCESSOR | 1)) != successor + 1, 0,
                                          .99))
        return predictor_learn(predictor, own_entry, successor, hashes[0], hashes[1], hashes[2]);
    *longest = more_confident(*longest);
    return true;
}
