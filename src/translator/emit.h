/* Writing machine code. Each function appends at the cursor and moves it on. */
#pragma once

#include "translator/decode.h"

#include <string.h>

enum {
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_SHORT_ADDRESS = 0x67,
    REX_WIDE = 0x48
};

#define EMIT(cursor, ...)                                                                          \
    emit_bytes(cursor, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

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

static inline void emit_jump(uint8_t **cursor, const void *target)
{
    EMIT(cursor, 0xe9);
    emit_distance(cursor, target);
}

/* A 64-bit instruction on gs:[offset]. `operand` is a register, or the rest of the opcode. */
static inline void emit_on_slot(uint8_t **cursor, uint8_t opcode, unsigned operand, uint32_t offset)
{
    EMIT(cursor, PREFIX_GS, REX_WIDE | operand >> 3 << 2, opcode, (operand & 7) << 3 | 4, 0x25);
    emit_32(cursor, offset);
}

static inline void emit_save(uint8_t **cursor, unsigned source, uint32_t offset)
{
    emit_on_slot(cursor, 0x89, source, offset);
}

static inline void emit_restore(uint8_t **cursor, unsigned target, uint32_t offset)
{
    emit_on_slot(cursor, 0x8b, target, offset);
}

static inline void emit_constant(uint8_t **cursor, unsigned target, uint64_t value)
{
    EMIT(cursor, REX_WIDE | target >> 3, 0xb8 | (target & 7));
    emit_bytes(cursor, &value, sizeof value);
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

static inline void redirect(uint8_t *jump_end, const uint8_t *target)
{
    /* One store, which C can't promise at an odd address. */
    __asm__ volatile("movl %k1, -4(%0)" : : "r"(jump_end), "r"(target - jump_end) : "memory");
}
