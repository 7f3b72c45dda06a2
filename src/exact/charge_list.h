/* What the simulator has charged to one thread's instructions, as it lies in the arena: a chain of
 * chunks, from the newest to the oldest. Each is a row of entries. */
#pragma once

#include "exact/protocol.h"

struct charge_chunk {
    uint64_t older_offset; /* in the arena, or 0 */
    _Atomic uint32_t size;
    uint32_t capacity;
    uint8_t entries[];
};

enum charge_entry_kind {
    ENTRY_CHARGE,
    ENTRY_ACCESS,
};

struct charge_entry {
    uint16_t size; /* a multiple of 8 */
    uint8_t kind;
};

/* One of the engine's counts, for one instruction or to be shared out among a block's. */
struct charge {
    struct charge_entry entry;
    uint8_t count, share_count;
    uint64_t location; /* see exact/call_tree.h */
    uint64_t amount;   /* cycles are in ticks */
    uint64_t left_out; /* the runner's, as in a struct call_node */
    uint32_t block;    /* the simulator's number for it, or 0 for one instruction */
    struct charge_share {
        uint8_t length, weight;
    } shares[];
};

/* One for each change of an image's mappings, if accesses are sampled. */
struct data_mapping {
    uint64_t older_offset; /* in the arena, or 0 */
    uint64_t start, end, offset, mapped_ns;
    uint32_t number; /* from 1, counting the older ones */
    int32_t protection;
    char path[]; /* as the kernel's records would have it */
};

struct sampled_access {
    struct charge_entry entry;
    uint8_t level : 2; /* an enum memory_level */
    bool loads : 1, stores : 1, walks_page_table : 1;
    bool is_judged : 1, is_left_out : 1; /* the runner's, for pauses */
    uint16_t latency;                    /* in cycles */
    uint64_t location, address;
    uint64_t mappings_offset; /* in the arena, of the newest struct data_mapping */
};

/* Cycles are attributed in ticks, since most blocks take only a fraction of one. */
static inline uint64_t units_per_count(int count)
{
    return AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES) >> count & 1 ? TICKS_PER_CYCLE : 1;
}

/* Rounds so that the results add up to the whole units of all that was added. */
static inline uint64_t take_whole_units(uint64_t *carried, uint64_t added, uint64_t unit)
{
    uint64_t sum = *carried + added;
    *carried = sum % unit;
    return sum / unit;
}
