/* Writing machine code. Each function appends at the cursor and moves it on. */
#pragma once

#include "translator/core/access.h"
#include "translator/core/emit.h"
#include "translator/x86_64/decode.h"

enum {
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_SHORT_ADDRESS = 0x67,
    REX_WIDE = 0x48
};

/* The low bits of a conditional jump's opcode. */
enum condition {
    IF_BELOW = 2,
    IF_ABOVE_OR_EQUAL,
    IF_NOT_EQUAL = 5,
    IF_LESS_OR_EQUAL = 14,
    ALWAYS = 16
};

#define EMIT(cursor, ...)                                                                          \
    emit_bytes(cursor, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline uint8_t **hot_cursor(const struct translation *translation)
{
    return &translation->source.cache->cursor;
}

static inline uint8_t **cold_cursor(const struct translation *translation)
{
    return &translation->source.cache->cold_cursor;
}

static inline void emit_bytes(uint8_t **cursor, const void *bytes, size_t size)
{
    memcpy(*cursor, bytes, size);
    *cursor += size;
}

static inline void emit_32(uint8_t **cursor, uint32_t value)
{
    emit_bytes(cursor, &value, sizeof value);
}

static inline bool fits_32(int64_t value)
{
    return value == (int32_t)value;
}

/* The last four bytes of an instruction, as the distance to `target`. */
static inline void emit_distance(uint8_t **cursor, const void *target)
{
    emit_32(cursor, (const uint8_t *)target - *cursor - 4);
}

static inline void emit_jump_if(uint8_t **cursor, enum condition condition, const void *target)
{
    if (condition == ALWAYS)
        EMIT(cursor, 0xe9);
    else
        EMIT(cursor, 0x0f, 0x80 | condition);
    emit_distance(cursor, target);
}

static inline void emit_jump(uint8_t **cursor, const void *target)
{
    emit_jump_if(cursor, ALWAYS, target);
}

/* Writes a jrcxz, and returns its end for emit_landing. */
static inline uint8_t *emit_skip_if_rcx_is_0(uint8_t **cursor)
{
    EMIT(cursor, 0xe3, 0);
    return *cursor;
}

static inline void emit_landing(uint8_t **cursor, uint8_t *short_jump_end)
{
    short_jump_end[-1] = *cursor - short_jump_end;
}

/* A 64-bit instruction on a word of the thread's slab. `operand` is a register, or the rest of the
 * opcode. The caller adds any immediate. */
static inline void emit_on_tls(uint8_t **cursor, uint8_t opcode, unsigned operand, uint32_t offset)
{
    const uint8_t *near = (const uint8_t *)current_cache->near_slab;
    unsigned rex = REX_WIDE | operand >> 3 << 2, reg = (operand & 7) << 3;
    if (near) {
        size_t immediate_size = opcode == 0x83                                       ? 1
                                : opcode == 0x81 || opcode == 0xc7 || opcode == 0xf7 ? 4
                                                                                     : 0;
        EMIT(cursor, rex, opcode, reg | 5);
        emit_distance(cursor, near + offset - immediate_size);
    } else {
        EMIT(cursor, PREFIX_GS, rex, opcode, reg | 4, 0x25);
        emit_32(cursor, offset);
    }
}

static inline void emit_save(uint8_t **cursor, unsigned source, uint32_t offset)
{
    emit_on_tls(cursor, 0x89, source, offset);
}

static inline void emit_restore(uint8_t **cursor, unsigned target, uint32_t offset)
{
    emit_on_tls(cursor, 0x8b, target, offset);
}

static inline void emit_constant(uint8_t **cursor, unsigned target, uint64_t value)
{
    EMIT(cursor, REX_WIDE | target >> 3, 0xb8 | (target & 7));
    emit_bytes(cursor, &value, sizeof value);
}

/* A 64-bit instruction on a register and [base + displacement]. */
static inline void emit_on_memory(uint8_t **cursor, uint8_t opcode, unsigned operand, unsigned base,
                                  int32_t displacement)
{
    bool is_short = displacement == (int8_t)displacement;
    EMIT(cursor, REX_WIDE | operand >> 3 << 2 | base >> 3, opcode,
         (is_short ? 0x40 : 0x80) | (operand & 7) << 3 | (base & 7));
    if ((base & 7) == RSP)
        EMIT(cursor, 0x24);
    if (is_short)
        EMIT(cursor, displacement);
    else
        emit_32(cursor, displacement);
}

static inline void emit_lea(uint8_t **cursor, unsigned target, unsigned base, int32_t displacement)
{
    emit_on_memory(cursor, 0x8d, target, base, displacement);
}

/* lea target, [base + index * scale + displacement] */
static inline void emit_address_of(uint8_t **cursor, unsigned target, const struct operand *operand)
{
    bool has_base = operand->base != NO_REGISTER;
    if (has_base && operand->index == NO_REGISTER) {
        emit_lea(cursor, target, operand->base, operand->displacement);
        return;
    }
    unsigned base = has_base ? operand->base : RBP;
    unsigned index = operand->index == NO_REGISTER ? RSP : operand->index;
    unsigned shift = __builtin_ctz(operand->scale ?: 1);
    EMIT(cursor, REX_WIDE | target >> 3 << 2 | index >> 3 << 1 | base >> 3, 0x8d,
         has_base << 7 | (target & 7) << 3 | 4, shift << 6 | (index & 7) << 3 | (base & 7));
    emit_32(cursor, operand->displacement);
}

static inline void emit_move(uint8_t **cursor, unsigned target, unsigned source)
{
    EMIT(cursor, REX_WIDE | source >> 3 << 2 | target >> 3, 0x89,
         0xc0 | (source & 7) << 3 | (target & 7));
}

/* The flags go into RAX, whose own value goes into its place in the TLS. */
static inline void emit_save_flags(uint8_t **cursor)
{
    emit_save(cursor, RAX, TLS_RAX);
    EMIT(cursor, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
}

static inline void emit_restore_flags(uint8_t **cursor)
{
    EMIT(cursor, 0x04, 0x7f, 0x9e); /* add al, 127; sahf: the overflow flag, then the others */
    emit_restore(cursor, RAX, TLS_RAX);
}

/* Pads so that the next `size` bytes lie in one cache line, and so can be changed while another
 * thread runs them. `skipped` bytes come first. */
static inline void emit_padding(uint8_t **cursor, size_t skipped, size_t size)
{
    size_t left = 64 - ((uintptr_t)*cursor + skipped) % 64;
    if (left >= size)
        return;
    while (--left)
        EMIT(cursor, 0x66);
    EMIT(cursor, 0x90); /* nop */
}

static inline void patch_32(uint8_t *code, uint32_t value)
{
    /* One store, which C can't promise at an odd address. */
    __asm__ volatile("movl %1, (%0)" : : "r"(code), "r"(value) : "memory");
}

/* A jump to a new exit; see cache_add_exit. */
static inline void emit_exit_if(const struct translation *translation, uint8_t **cursor,
                                enum condition condition, struct exit exit, exit_handler *handler)
{
    struct cache *cache = translation->source.cache;
    if (!handler)
        emit_padding(cursor, condition == ALWAYS ? 1 : 2, 4);
    emit_jump_if(cursor, condition, *cursor);
    exit.end = *cursor - cache->start;
    cache_add_exit(cache, exit, handler);
}

static inline struct exit exit_to(const struct translation *translation, uint64_t address)
{
    return (struct exit){address, .version = translation->source.version,
                         .is_far = (translation->address ^ address) >= PAGE_BYTES};
}

/* For the middle of an indirect branch, when the target is in RCX and the program's RCX and R11 are
 * in the TLS. The first leaves the cache, and the second jumps to the target's block. */
static inline void emit_indirect_exit(const struct translation *translation, uint8_t **cursor,
                                      exit_handler *handler)
{
    struct exit exit = {.version = translation->source.version, .is_indirect = true};
    emit_exit_if(translation, cursor, ALWAYS, exit, handler);
}

/* Comes after a block's last instruction has used the program's registers; see emit_log.c. */
void emit_log_hold(const struct translation *translation);

void lookup_emit_jump(struct cache *cache, uint8_t **cursor, enum version version);
/* Runs on at the cursor if such a jump would go to `address`, and else at the cold cursor. */
void lookup_emit_test(struct cache *cache, uint64_t address);
void lookup_start(struct cache *cache);

void returns_start(struct cache *cache);
/* For a cache whose real returns are on. The first comes before the push of the program's return
 * address, and the second takes the place of lookup_emit_jump. */
void returns_emit_call(const struct translation *translation, const struct instruction *call);
void returns_emit_return(const struct translation *translation, const struct instruction *branch);
