/* One frame's registers, over the copy of the stack. */
#pragma once

#include "unwind/machine.h"

#include <elfutils/libdw.h>
#include <string.h>

struct stack_copy {
    const uint8_t *bytes;
    uint64_t start, size;
    bool is_swapped;
    bool was_outrun; /* something above its end was wanted */
};

struct frame {
    uint64_t registers[REGISTER_LIMIT];
};

static inline bool stack_read(struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - stack->start;
    if (offset >= stack->size || stack->size - offset < sizeof *value) {
        stack->was_outrun |= address >= stack->start;
        return false;
    }
    memcpy(value, stack->bytes + offset, sizeof *value);
    if (stack->is_swapped)
        *value = __builtin_bswap64(*value);
    return true;
}

/* Evaluates a DWARF expression of the kinds that unwind tables use. It has no branches. */
bool expression_evaluate(const Dwarf_Op *operations, size_t count, const struct frame *frame,
                         uint64_t frame_address, struct stack_copy *stack, uint64_t *result);
