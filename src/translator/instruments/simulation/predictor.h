/* A branch predictor after TAGE. It predicts which block comes next, and so serves conditional and
 * indirect branches alike, from the longest history of outcomes that it has seen before. */
#pragma once

#include "exact/model.h"

#include <stdbool.h>

enum {
    HISTORY_LENGTH = 256,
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
    uint16_t successor;
    uint16_t tag : 14, confidence : 2;
};

struct predictor {
    /* For the latest outcomes: a hash of all up to each, from which that of any stretch follows. */
    uint64_t hashes[HISTORY_LENGTH];
    uint8_t latest;
    uint64_t factors[PREDICTOR_TABLES];
    struct predictor_entry *entries;
    uint32_t table_size;
    uint64_t random_state;
};

void predictor_open(struct predictor *predictor, const struct model *model);
void predictor_close(struct predictor *predictor);

/* Learns where a branch led, and says whether that was predicted. `name` is a hash of its address.
 * A branch that always goes one way tells nothing, and need not come here. */
bool predictor_update(struct predictor *predictor, struct branch_habit *habit, uint64_t name,
                      uint32_t successor);
