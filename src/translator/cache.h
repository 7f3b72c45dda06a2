/* The code cache: translated blocks, and the jumps between them. All threads share it. Code is
 * never freed or overwritten, so a thread may run on in a block that has been dropped; only jumps'
 * distances change. Everything here but cache_holds and cache_exit needs the lock. */
#pragma once

#include "translator/decode.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 64
};

/* One instruction of a block. */
struct step {
    uint16_t code_end; /* from the block's code */
    uint8_t length : 4;
    uint8_t borrowed_register : 4; /* RAX if there is none */
    uint8_t kind : 4;
    bool loads : 1, stores : 1;
};

enum block_role {
    BLOCK_ORIGINAL,
    BLOCK_TRACE_HEAD,
    BLOCK_TRACE_REST, /* its weights include those of the block before, and no jump leads to it */
};

/* Instructions that run all or not at all, unless a signal comes. One counter counts them. */
struct block {
    uint64_t address;
    uint32_t code;  /* like all places in the cache, an offset from its start */
    uint32_t entry; /* where indirect branches come in, or 0 */
    uint32_t first_step;
    uint32_t first_link;   /* the exits that jump straight here */
    uint32_t next_in_list; /* 1 + a block's number, or 0 */
    uint32_t runs_when_traced;
    uint16_t counter_end; /* from the block's code: from there on, it has been counted */
    uint16_t marks_end;   /* of the code that starts and stops */
    uint8_t step_count;
    uint8_t role : 2;
    uint8_t habit : 2; /* of its conditional branch; see heat.c */
    bool is_live : 1;
    bool is_muted : 1;
    bool is_fallen_into : 1; /* from the block before, with no jump */
    bool has_prologue : 1;   /* which ends at counter_end, and leaves all registers as they were */
};

enum exit_kind {
    EXIT_LOOKUP, /* an indirect branch found no entry */
    EXIT_LINK,
    EXIT_SYSCALL,
    EXIT_CPU_QUERY,
    EXIT_STALE,  /* a checked block's bytes have changed */
    EXIT_MARK,   /* see marks.h */
    EXIT_ACCESS, /* see variables.h */
    EXIT_ESCAPE, /* an indirect branch from above a function's frame; see gate.h */
    EXIT_SAMPLE, /* see sampling.h */
    EXIT_HEAT,   /* see heat.h */
};

/* A jump out of a block. It leads to the translator until it is linked. */
struct exit {
    uint64_t address; /* where the program goes on */
    uint32_t end;     /* of the jump */
    uint32_t stub;    /* or 0 until one is needed */
    uint32_t next_link;
    uint8_t kind;
    bool is_linked;
};

/* Where the next block's code goes. */
extern uint8_t *cache_cursor;
/* Whether the blocks that are found, added and linked to are the muted ones; see gate.h. */
extern bool cache_is_muted;

void cache_start(void);
/* Stops the program unless there is room for one more block. */
void cache_check_room(void);
bool cache_holds(uint64_t code);
uint8_t *cache_code(uint32_t offset);
struct exit *cache_exit(uint32_t number);
uint32_t cache_exit_count(void);
uint32_t block_number(const struct block *block);
const struct step *block_steps(const struct block *block);

struct block *cache_block(uint32_t number);
/* The live block that starts at the address, or NULL. A trace's head hides the original. */
struct block *cache_find(uint64_t address);
struct block *cache_find_original(uint64_t address);
/* The last block whose code starts at or before `code`. */
struct block *cache_block_before(uint64_t code);

/* Adds a block whose code starts at the cursor, and gives its steps for their code_end to be set.
 */
struct block *cache_add(uint64_t address, enum block_role role, const struct step *steps,
                        size_t count, struct step **kept_steps);
/* The number of a block with no code, that stands for some of another's instructions. */
uint32_t cache_part_of(const struct block *block, size_t first, size_t count);

/* Ends a jump whose opcode has been written, with the distance to a new exit. */
void cache_emit_exit(uint8_t **cursor, enum exit_kind kind, uint64_t address);
/* Writes cold code that leaves the cache by that exit. Number 0 is EXIT_LOOKUP. */
uint8_t *cache_emit_stub(uint32_t exit_number);
/* Where code goes that seldom runs. */
uint8_t **cache_cold_cursor(void);
/* A constant within reach of the code. */
const uint64_t *cache_literal(uint64_t value);
void cache_link(struct exit *exit, struct block *target);
void cache_move_links(struct block *from, struct block *to);

void cache_drop(struct block *block);
void cache_drop_range(uint64_t start, uint64_t end);
void cache_drop_all(void);
