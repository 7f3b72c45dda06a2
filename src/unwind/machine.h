/* What the unwinder knows of each kind of CPU. Registers have their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REGISTER_LIMIT = 33
};

struct unwind_machine {
    uint64_t sample_mask, least_mask;
    const int8_t *from_sampled; /* a register's number for each bit of the mask, or -1 */
    size_t sampled_count;
    uint8_t stack_pointer, frame_pointer, program_counter, return_address;
    /* A call leaves the return address in a register, and a frame record may lie anywhere in its
     * frame. Otherwise the call pushes it, and the record is at the frame's top. */
    bool has_link_register;
    uint64_t address_mask; /* takes the signature off a return address */
    /* The code that returns from a signal handler, where no table describes it. */
    uint8_t signal_return[8];
    size_t signal_registers; /* how far above the stack pointer they were saved; 0 if unused */
};

/* NULL if stacks of this ELF machine cannot be unwound. */
const struct unwind_machine *unwind_machine(unsigned machine);
