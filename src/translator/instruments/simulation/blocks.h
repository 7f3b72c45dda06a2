/* What the simulator knows of each block. Every translation of the same instructions at the same
 * address has the same number, so results don't depend on traces or on flushes of the cache. */
#pragma once

#include "translator/core/operation.h"
#include "translator/core/translation.h"

enum {
    MAX_SIMULATED_BLOCKS = 1 << 24
};

struct simulated_block {
    uint64_t address;
    uint64_t store_mask; /* a bit for each logged access, if it only stores */
    const struct operation *operations;
    uint16_t size;
    uint8_t count, access_count;
    uint8_t kind; /* of its last instruction */
};

/* By number, from 1. A block never changes, so reading it needs no lock. */
extern struct simulated_block *simulated_blocks;

/* Needs the lock. */
uint32_t simulated_block_number(const struct translation *translation);
