#include "os/arch/go_prologue.h"

#include <stdbool.h>
#include <string.h>

#if defined(__x86_64__)

/* It ends with "cmp guard(%r14), %rsp" or the same with %r12, and "jbe". */
size_t go_prologue_length(const uint8_t *code, size_t size)
{
    enum {
        LATEST_COMPARISON = 32
    };
    for (size_t at = 0; at <= LATEST_COMPARISON && at + 6 <= size; at++) {
        const uint8_t *next = code + at;
        bool compares = (next[0] == 0x49 || next[0] == 0x4d) && next[1] == 0x3b &&
                        next[2] == 0x66 && (next[3] == 0x10 || next[3] == 0x18);
        if (compares && next[4] == 0x76)
            return at + 6;
        if (compares && next[4] == 0x0f && next[5] == 0x86)
            return at + 10;
    }
    return 0;
}

#else

#if defined(__aarch64__)

/* ldr x16, [x28, #16 or #24] */
static bool loads_guard(uint32_t instruction)
{
    return instruction == 0xf9400b90 || instruction == 0xf9400f90;
}

/* b.ls */
static bool ends_check(uint32_t instruction, size_t offset)
{
    (void)offset;
    return (instruction & 0xff00001f) == 0x54000009;
}

#else

/* ld r22, 16(r30) or 24(r30) */
static bool loads_guard(uint32_t instruction)
{
    return instruction == 0xeade0010 || instruction == 0xeade0018;
}

/* A branch back to the start. */
static bool ends_check(uint32_t instruction, size_t offset)
{
    return instruction == (0x48000000 | (-offset & 0x03fffffc));
}

#endif

size_t go_prologue_length(const uint8_t *code, size_t size)
{
    uint32_t instruction;
    for (size_t at = 0; at + sizeof instruction <= size; at += sizeof instruction) {
        memcpy(&instruction, code + at, sizeof instruction);
        if (!at && !loads_guard(instruction))
            break;
        if (at && ends_check(instruction, at))
            return at + sizeof instruction;
    }
    return 0;
}

#endif
