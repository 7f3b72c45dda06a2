/* A block that has been read from the program, and is being written to the cache. Every step of
 * translating takes one, and needs the lock. */
#pragma once

#include "translator/core/cache.h"
#include "translator/core/mappings.h"

enum {
    MAX_CHECKED_BYTES = 112, /* so that a signed byte reaches them all */
};

/* Where code is read from, and where its copy goes. */
struct code_source {
    struct cache *cache;
    enum version version;
    const struct mapping *mapping;
    uint64_t start, end; /* the part of the mapping in which instructions may begin */
    bool is_volatile;    /* that part can change with no notice to the translator */
};

struct translation {
    struct code_source source;
    uint64_t address, end;
    enum block_role role;
    bool is_checked;       /* some of its bytes are volatile */
    bool is_followed;      /* by the code that it runs on to, or that it jumps to or calls */
    bool continues_trace;  /* it is counted only if the thread leaves the trace there */
    bool may_switch_stack; /* with its last instruction, and an instrument wants to know */
    bool is_prefix;        /* see dispatch_prefix */
    struct block *block;
    size_t logged_words; /* see emit_log.h */
    size_t count;
    struct instruction instructions[MAX_BLOCK_INSTRUCTIONS];
};

/* False if the address is not in executable memory. */
bool code_source_at(struct code_source *source, enum version version, uint64_t address);
/* Whether it is, and is not volatile. */
bool code_is_stable(uint64_t address);

/* `is_reached` says that a thread is about to run the first instruction. The count is 0 if there is
 * none to be had. */
void translation_read(struct translation *translation, const struct code_source *source,
                      uint64_t address, bool is_reached);
/* Reads an instruction outside the block, if it can be trusted not to change. */
bool translation_peek(const struct translation *translation, uint64_t address,
                      struct instruction *instruction);
/* Adds its block to the cache, at the cursor. Returns the block's steps. */
struct step *translation_add_block(struct translation *translation);

/* Translates from the address, and on through direct branches. Returns the first block, or NULL if
 * the instruction there is not all in executable memory. */
struct block *translate(enum version version, uint64_t address, bool with_entry);
/* Translates that many of the block's first instructions again. */
struct block *translate_prefix(const struct block *whole, size_t count);

static inline const struct instruction *translation_last(const struct translation *translation)
{
    return &translation->instructions[translation->count - 1];
}

/* Whether the instruction after the block may come next. */
static inline bool translation_runs_on(const struct translation *translation)
{
    enum instruction_kind last = translation_last(translation)->info.kind;
    return last == KIND_PLAIN || last == KIND_CONDITIONAL || last == KIND_COUNTED_LOOP;
}

/* Of the block's code so far. */
static inline uint16_t code_size(const struct translation *translation)
{
    const struct cache *cache = translation->source.cache;
    return cache->cursor - cache->start - translation->block->code;
}
