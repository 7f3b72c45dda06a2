/* What a function's instructions tell about its frame when registers are missing. Addresses are
 * those of the object's file. */
#pragma once

#include "object/object.h"
#include "unwind/machine.h"

/* Whether a call ends at `address`. `target` becomes what it calls, or 0 if it is indirect. */
bool code_follows_call(const struct unwind_machine *machine, const struct object *object,
                       uint64_t address, uint64_t *target);

/* How far an x86-64 prologue moves the stack pointer below the frame pointer, or 0 if it is not of
 * the usual form. alloca and arguments on the stack move it further. */
uint64_t code_frame_size(const struct object *object, struct object_function function);
