/* The code cache: translated blocks, and the jumps between them. All threads share it. Everything
 * here needs the lock, unless it says otherwise. */
#pragma once

#include "base/map.h"
#include "exact/protocol.h"
#include "translator/core/instruction.h"
#include "translator/runtime/system.h"

#include <sys/uio.h>

enum {
    MAX_BLOCK_INSTRUCTIONS = 64,
    STUB_BYTES = 17,
    PAGE_HASHES = 4096,
    MAX_CHAINS = 1 << 18,
    CACHE_PIECES = 11,
};

/* An instrument that turns measuring on and off has code translated twice. */
enum version {
    VERSION_COUNTED,
    VERSION_UNCOUNTED,
    VERSION_COUNT
};

/* What the cache keeps of one instruction. */
struct step {
    uint16_t code_end; /* from the block's code */
    uint8_t length : 4;
    uint8_t borrowed_register : 4; /* 0 if there is none */
    uint8_t kind : 4;
    bool loads : 1, stores : 1, repeats : 1;
    bool borrows_thread_pointer : 1;
};

enum block_role {
    BLOCK_ORIGINAL,
    BLOCK_TRACE_HEAD,
    BLOCK_TRACE_REST, /* it comes after the block before, and no jump leads to it */
    BLOCK_PART,       /* it has no code, and stands for some of another block's instructions */
};

/* A basic block: instructions that run all or not at all, unless a signal comes. */
struct block {
    uint64_t address;
    uint32_t code;  /* like all places in the cache, an offset from its start */
    uint32_t entry; /* where indirect branches come in, or 0 */
    uint32_t first_step;
    uint32_t first_link;   /* the exits that jump straight here */
    uint32_t next_in_list; /* 1 + a block's number, or 0 */
    uint32_t runs_when_traced;
    uint32_t saved_bytes; /* see invalidate.c */
    uint16_t counter_end; /* from the block's code: from there on, it has been counted */
    uint16_t hooks_end;   /* of the instruments' code that comes first */
    uint8_t step_count;
    uint8_t role : 2;
    uint8_t version : 1;
    uint8_t bias : 2; /* of its conditional branch; see hotness.c */
    bool is_live : 1;
    bool is_fallen_into : 1;  /* from the block before, with no jump */
    bool has_prologue : 1;    /* which ends at counter_end, and leaves all registers as they were */
    bool is_checked : 1;      /* it compares the program's bytes before each run */
    bool is_suspended : 1;    /* see invalidate.h */
    bool borrows_for_log : 1; /* the two registers below; see emit_log.h */
    bool has_far_link : 1;    /* a jump from another page, or from a system call, has led here */
    bool is_prefix : 1;       /* no jump leads to it; see dispatch_prefix */
    uint8_t log_register : 4, address_register : 4;
};

struct thread;

/* A jump out of a block. It leads to the translator, unless it has been linked to a block. */
struct exit {
    uint64_t address; /* where the program goes on */
    uint32_t end;     /* of the jump */
    uint32_t stub;    /* or 0 until one is needed */
    uint32_t next_link;
    uint8_t handler; /* see cache_exit_handler */
    uint8_t version; /* of the block to link it to */
    bool is_linked : 1;
    bool is_far : 1;      /* see has_far_link */
    bool is_indirect : 1; /* the address is the target of the branch that the thread is taking */
};

/* Runs without the lock, with the program's registers in the thread. It returns the code to enter,
 * from one of the functions of core/dispatch.h. */
typedef const void *exit_handler(struct thread *thread, const struct exit *exit);

/* The live blocks that start in one page of the program, in lists by address. Branches mostly stay
 * near, so this misses the processor's cache far less often than one hash table would. */
struct code_page {
    uint64_t address;
    uint32_t next;                             /* with the same hash: 1 + its number, or 0 */
    bool may_have_suspended, is_all_suspended; /* of its blocks; see invalidate.h */
    struct block_list {
        uint32_t first;  /* 1 + a block's number, or 0 */
        uint32_t starts; /* a bit for each byte at which one ever started */
    } lists[PAGE_BYTES / 32];
};

/* What one bucket of the lookup table held. */
struct lookup_chain {
    uint32_t bucket, first;
};

struct cache {
    struct cache *next;
    uint8_t *start;
    struct block *blocks;
    struct step *steps;
    struct exit *exits;
    struct code_page *pages;
    struct lookup_chain *chains; /* for snapshots */
    uint8_t *saved_bytes;

    _Atomic uint64_t generation;   /* it changes when the cache is emptied */
    struct image_slab *image;      /* which numbers its blocks */
    uint8_t *cursor, *cold_cursor; /* where code goes next, and code that seldom runs */
    uint8_t *leave;                /* where stubs jump to */
    uint64_t *next_literal;
    struct thread_slab *near_slab; /* see cache_bring_near */
    uint32_t step_count, exit_count, chain_count, saved_size, dropped_count;
    uint32_t first_of_scan; /* see hotness.h */
    bool wants_flush;
    struct map parts;
    uint32_t page_count, first_pages[PAGE_HASHES];
    struct lookup_table lookup;
    struct real_returns real_returns;
};

/* The one that code is translated into. Threads may still be in earlier ones; see flush.h. */
extern struct cache *current_cache;

/* Makes `unused`, or a new cache if that is NULL, the current one, with no blocks. */
void cache_begin(struct cache *unused, struct image_slab *image);
/* While a process has one thread, its slab is also mapped beside the code, which then reaches it
 * with no thread pointer. Processors forward such stores to loads several times faster. This maps
 * the slab of the thread that is to run from now on. */
void cache_bring_near(struct thread_slab *slab);
/* Comes before a second thread runs. It asks for a flush, if one is needed. */
void cache_expect_threads(void);
/* All the memory that the cache has filled, itself included. */
void cache_list_pieces(struct cache *cache, struct iovec pieces[CACHE_PIECES]);
/* Whether there is no room for another run of blocks, or most of it is dropped code. */
bool cache_is_full(const struct cache *cache);
/* Needs no lock. */
bool cache_holds(const struct cache *cache, uint64_t code);

static inline uint32_t block_number(const struct cache *cache, const struct block *block)
{
    return block - cache->blocks;
}

static inline struct step *block_steps(const struct cache *cache, const struct block *block)
{
    return cache->steps + block->first_step;
}

/* Of the instruction, or of the block's end if `step` is its step_count. */
uint64_t block_address_of(const struct cache *cache, const struct block *block, size_t step);

/* The live block that starts at the address, or NULL. A trace's head hides the original. */
struct block *cache_find(const struct cache *cache, enum version version, uint64_t address);
struct block *cache_find_original(const struct cache *cache, enum version version,
                                  uint64_t address);
struct block *cache_find_prefix(const struct cache *cache, const struct block *whole, size_t count);
/* The last block whose code starts at or before `code`. */
struct block *cache_block_before(const struct cache *cache, uint64_t code);
/* NULL if translating has never read the page that holds the address. */
const struct code_page *cache_page(const struct cache *cache, uint64_t address);

/* Notes that it has. */
struct code_page *cache_add_page(struct cache *cache, uint64_t address);

/* Adds a block whose code starts at the cursor. Its steps' code_end is still to be set. */
struct block *cache_add(struct cache *cache, const struct block *block,
                        const struct instruction *instructions);
/* The number of the BLOCK_PART for those of the block's instructions. */
uint32_t cache_part_of(struct cache *cache, const struct block *block, size_t first, size_t count);
/* Makes the block, and no other, impossible to find or to jump to. */
void cache_remove(struct cache *cache, struct block *block);

/* Adds an exit, and points its jump at the handler. With no handler, the jump leads to the block at
 * the exit's address as soon as there is one. */
void cache_add_exit(struct cache *cache, struct exit exit, exit_handler *handler);
/* Needs no lock. */
exit_handler *cache_exit_handler(const struct exit *exit);
void cache_link(struct cache *cache, struct exit *exit, struct block *target);
void cache_move_links(struct cache *cache, struct block *from, struct block *to);
/* Gives the block room for a copy of its bytes, once. */
uint8_t *cache_save_bytes(struct cache *cache, struct block *block, size_t size);
/* A constant within reach of the code. */
const uint64_t *cache_literal(struct cache *cache, uint64_t value);
