/* This folder's own part of core/operation.h. */
#pragma once

#include "translator/core/access.h"
#include "translator/core/operation.h"

struct decoded_operation {
    struct operation operation;
    uint16_t registers;     /* a bit for each general one that it names */
    struct operand operand; /* if it is_logged. A RIP-relative one has only its displacement. */
    /* If it has lanes. The operand then has no index. */
    uint8_t index_vector;
    bool has_long_indexes, is_evex;
};

const struct decoded_operation *operation_decode(const struct instruction *instruction);
