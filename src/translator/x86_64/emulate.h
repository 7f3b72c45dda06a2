/* What emulate.c shares with the rest of this folder. */
#pragma once

#include "translator/core/thread.h"
#include "translator/x86_64/decode.h"

#define USER_ADDRESS_END (1UL << 47)

enum {
    FXSAVE_POINTER_OFFSET = 8
};

/* The program has used ARCH_SET_CPUID. */
extern bool cpuid_may_fault;

/* Saved x87 state has the address of the last x87 instruction, in `size` bytes at that place. If it
 * is one in the cache, this makes it the program's. */
void correct_x87_pointer(const struct thread *thread, uint64_t place, size_t size);
