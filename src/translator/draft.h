/* Reading the program's code, a block at a time. Needs the lock. */
#pragma once

#include "translator/cache.h"
#include "translator/regions.h"

#include <string.h>

enum {
    MAX_CHECKED_BYTES = 112, /* so that a signed byte reaches them all */
};

struct instruction {
    struct shape shape;
    uint64_t address;
    uint8_t bytes[MAX_INSTRUCTION_LENGTH + 1];
};

/* A block that has been read, and is being written. */
struct draft {
    struct instruction instructions[MAX_BLOCK_INSTRUCTIONS];
    size_t count;
    uint64_t address, end;
    const struct region *region;
    bool is_checked;
    bool is_followed; /* by the code that it runs on to, or that its direct jump or call leads to */
    enum block_role role;
    struct block *block;
};

/* `is_reached` says that a thread is about to run the first instruction. */
void draft_read(struct draft *draft, const struct region *region, uint64_t address,
                bool is_reached);
bool are_flags_dead_at(uint64_t address, const struct region *region);
/* Reading may borrow libc. This gives it back, and must come before the lock is released. */
void draft_pause(void);

static inline uint64_t next_address(const struct instruction *instruction)
{
    return instruction->address + instruction->shape.length;
}

static inline int32_t number_at(const uint8_t *bytes)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static inline uint64_t branch_target(const struct instruction *instruction)
{
    const uint8_t *end = instruction->bytes + instruction->shape.length;
    return next_address(instruction) +
           (instruction->shape.immediate_size == 1 ? (int8_t)end[-1] : number_at(end - 4));
}

static inline uint64_t rip_relative_target(const struct instruction *instruction)
{
    return next_address(instruction) +
           number_at(instruction->bytes + instruction->shape.modrm_offset + 1);
}

static inline const struct instruction *draft_last(const struct draft *draft)
{
    return &draft->instructions[draft->count - 1];
}

/* Whether the instruction after the block may come next. */
static inline bool draft_runs_on(const struct draft *draft)
{
    enum instruction_kind last = draft_last(draft)->shape.kind;
    return last == KIND_PLAIN || last == KIND_CONDITIONAL || last == KIND_COUNTED_LOOP;
}

static inline uint16_t code_size(const struct draft *draft)
{
    return cache_cursor - cache_code(draft->block->code);
}
