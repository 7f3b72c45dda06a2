/* What a function's instructions tell about its frame when registers are missing. Addresses are
 * those of the object's file. */
#pragma once

#include "object/object.h"
#include "unwind/machine.h"

/* Whether a call ends at `address`. `target` becomes what it calls, or 0 if it is indirect. */
bool code_follows_call(const struct unwind_machine *machine, const struct object *object,
                       uint64_t address, uint64_t *target);

/* The target of the next direct jump out of the function, from `*offset` on, or 0 if there is none.
 * On arm64, `with_calls` includes its calls. x86-64 code is not decoded, so some are spurious. */
uint64_t code_next_exit(const struct unwind_machine *machine, const struct object *object,
                        struct object_function function, bool with_calls, size_t *offset);

/* How far a function moves the stack pointer below its frame pointer, other than by pushes. The
 * bounds differ if it aligns its stack, uses alloca, or has an x86-64 prologue of no usual form. */
struct frame_size {
    uint64_t least, most;
};

#define ANY_FRAME_SIZE ((struct frame_size){0, UINT32_MAX})

/* `part` is where the function is now: itself, or a part that a compiler moved away. */
struct frame_size code_frame_size(const struct unwind_machine *machine, const struct object *object,
                                  struct object_function function, struct object_function part);
