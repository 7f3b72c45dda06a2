/* Unwinds a sample's registers and stack bytes into frames, for x86-64 and arm64 on any host. */
#pragma once

#include "object/spaces.h"
#include "os/perf/decode.h"

/* The mapping that holds `address`, or NULL. If its module has no object, as for a JIT's code or a
 * missing file, frame pointers are followed. */
typedef const struct mapping *unwind_locator(void *context, uint64_t address);

/* Remembers the rule of each address that it has seen, so objects must outlive it. A zeroed one is
 * ready once `machine` is set. For one thread at a time. */
struct unwinder {
    unsigned machine;         /* EM_X86_64 or EM_AARCH64 */
    uint64_t *stack_pointers; /* gets each frame's, unless it is NULL */
    struct map object_numbers, rules_by_pc;
    struct intern rules;
};

enum unwind_end {
    UNWIND_WHOLE,        /* it reached the thread's first frame */
    UNWIND_OUT_OF_STACK, /* the copy of the stack ended first */
    UNWIND_TOO_DEEP,     /* there was no room for more frames */
    UNWIND_LOST,         /* no rule led to a caller */
};

struct unwind_result {
    size_t count;
    enum unwind_end end;
    uint64_t stack_pointer; /* the sample's */
};

/* The sample_regs_user that unwinding needs, or 0 if it can't be done for this machine. */
uint64_t unwind_register_mask(unsigned machine);

/* That of the stack pointer and the program counter, in this order. With only those, as /proc gives
 * for a blocked thread, the frame pointer is searched for on the stack when a rule needs it. */
uint64_t unwind_least_register_mask(unsigned machine);

/* Writes the sampled user address, then each caller's return address. A frame that a signal
 * interrupted is given as its address plus one, so all but the first are named at one less.
 * A sample with no user registers, as of a kernel thread, has no frames and is whole. */
struct unwind_result unwind_sample(struct unwinder *unwinder, const struct sample *sample,
                                   unwind_locator *locate, void *context, uint64_t *frames,
                                   size_t capacity);
void unwinder_free(struct unwinder *unwinder);
