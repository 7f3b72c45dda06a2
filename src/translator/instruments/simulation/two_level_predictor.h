/* A branch predictor of the kind and size that Cachegrind simulates, so that tallyho-valgrind's
 * mispredictions can be compared with its. It must start zeroed. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct two_level_predictor {
    uint8_t outcomes;           /* of the last seven conditional branches */
    uint8_t counters[128][128]; /* from 0 to 3, by those outcomes and by the branch's address */
    uint64_t last_targets[512]; /* by the address of an indirect branch */
};

/* These learn the outcome, and return whether they had predicted it. */
static inline bool two_level_predict_direction(struct two_level_predictor *predictor,
                                               uint64_t address, bool is_taken)
{
    uint8_t *counter =
        &predictor->counters[predictor->outcomes][address % LENGTH_OF(*predictor->counters)];
    bool was_right = (*counter >= 2) == is_taken;
    *counter += is_taken ? *counter < 3 : -(*counter > 0);
    predictor->outcomes = (predictor->outcomes * 2 + is_taken) % LENGTH_OF(predictor->counters);
    return was_right;
}

static inline bool two_level_predict_target(struct two_level_predictor *predictor, uint64_t address,
                                            uint64_t target)
{
    return EXCHANGE(predictor->last_targets[address % LENGTH_OF(predictor->last_targets)],
                    target) == target;
}
