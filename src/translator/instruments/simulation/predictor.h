/* A branch predictor after TAGE. It predicts which block comes next, and so serves conditional and
 * indirect branches alike, from the longest path of earlier blocks that it has seen before. */
#pragma once

#include "exact/model.h"

#include <stdbool.h>

enum {
    HISTORY_BLOCKS = 256,
    HISTORY_FACTOR = 5,
    PREDICTOR_TABLES = 4,
};

/* What is known of one branch without any history. */
struct branch_habit {
    uint32_t usual;  /* the block that mostly comes next */
    uint16_t streak; /* of times that it has */
    uint8_t confidence;
    uint8_t table_count; /* of those that may have entries for it */
};

struct predictor_entry {
    uint16_t tag, successor;
    uint8_t confidence;
    bool is_useful;
};

struct predictor {
    /* For the latest blocks: a hash of all up to each, from which that of any stretch follows. */
    uint64_t hashes[HISTORY_BLOCKS];
    uint8_t latest;
    uint64_t factors[PREDICTOR_TABLES];
    struct predictor_entry *entries;
    uint32_t table_size;
};

void predictor_open(struct predictor *predictor, const struct model *model);
void predictor_close(struct predictor *predictor);

/* For the branch of the latest block: learns where it led, and says whether that was predicted. */
bool predictor_update(struct predictor *predictor, struct branch_habit *habit, uint32_t successor);
