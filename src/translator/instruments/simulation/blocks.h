/* What the simulator knows of each block. Every translation of the same instructions at the same
 * address has the same number, so results don't depend on traces or on flushes of the cache. */
#pragma once

#include "translator/core/operation.h"
#include "translator/core/translation.h"

enum {
    MAX_SIMULATED_BLOCKS = 1 << 23
};

struct simulated_block {
    uint64_t address;
    /* A bit for each logged access: if it only stores, and if the block seems to write there. */
    uint32_t store_mask, write_mask;
    const struct operation *operations; /* one for each instruction, after one for each lane */
    uint16_t size;
    uint8_t count, access_count;
    uint8_t kind;            /* of its last instruction */
    uint32_t mapping_number; /* in a location, if counts are attributed */
};

/* By number, from 1. Only a block's mapping ever changes, so reading it needs no lock. */
extern struct simulated_block *simulated_blocks;

/* How often a block has turned up in another mapping. */
extern _Atomic uint32_t simulated_block_relocations;

/* Needs the lock. `tag` makes its address a location; see exact/call_tree.h. */
uint32_t simulated_block_number(const struct translation *translation, uint64_t tag);

/* Of the instruction at that place in the block. */
uint64_t simulated_location(const struct simulated_block *block, size_t place);
/* The place of the instruction that makes that one of the logged accesses. */
size_t simulated_place_of_access(const struct simulated_block *block, size_t access);
/* The place of the first instruction that has a byte at or above the address. */
size_t simulated_place_of_address(const struct simulated_block *block, uint64_t address);
