/* Which bytes of memory an instruction is going to read or write. The architecture's folder
 * implements this. It leaves out the stack, thread-local storage, gathers and scatters. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

struct watched_range {
    uint64_t start, size;
    unsigned access; /* ACCESS_READ, ACCESS_WRITE or both */
};

struct operand {
    int64_t displacement; /* the whole address, if there is neither base nor index */
    uint16_t size, element_size;
    uint8_t base, index, scale;
    uint8_t access;
};

struct operands {
    struct operand items[2];
    uint8_t count, repetition;
    uint8_t mask_register; /* that chooses the elements, or 0 */
    bool has_short_address;
};

/* Needs the lock. */
struct operands operands_of(const struct instruction *instruction);
bool operands_may_touch(const struct operands *operands, const struct watched_range *range);
/* Whether they do, if the thread runs their instruction now. */
bool operands_touch(const struct operands *operands, const struct thread *thread,
                    const struct watched_range *range);

/* For a thread that is about to run an instruction that `repeats`: all that it will access at its
 * source and at its target. A size is 0 where it has none. */
void string_ranges(const struct thread *thread, struct watched_range ranges[2]);

/* Like emit_exit_unless, but the exit is mostly not taken if the operands touch none of the ranges.
 */
void emit_exit_on_touch(struct translation *translation, const struct operands *operands,
                        const struct watched_range *ranges, size_t range_count, const void *byte,
                        uint8_t value, exit_handler *handler);
