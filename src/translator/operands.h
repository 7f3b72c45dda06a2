/* Which bytes of memory an instruction is going to read or write. */
#pragma once

#include "translator/draft.h"

#include <ucontext.h>

enum repetition {
    REPEAT_NEVER,
    REPEAT_COUNT, /* RCX times, as are the two below at most */
    REPEAT_WHILE_EQUAL,
    REPEAT_WHILE_UNEQUAL,
};

struct operand {
    int64_t displacement; /* the whole address, if there is neither base nor index */
    uint16_t size, element_size;
    uint8_t base, index, scale; /* a register is NO_REGISTER if there is none */
    uint8_t access;             /* ACCESS_READ, ACCESS_WRITE or both */
};

/* Leaves out the stack, thread-local storage, and the elements of a gather or a scatter. */
struct operands {
    struct operand items[2];
    uint8_t count, repetition;
    uint8_t mask_register; /* of AVX-512, or 0 */
    bool has_short_address;
};

/* Needs the lock. */
struct operands operands_of(const struct instruction *instruction);

/* The kinds of access to the bytes from `start` to `end`, if the instruction runs with these
 * registers and the calling thread's masks. */
unsigned operands_access(const struct operands *operands, const greg_t *registers, uint64_t start,
                         uint64_t end);
