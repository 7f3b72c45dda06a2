/* What emulate.c shares with the rest of this folder. */
#pragma once

#include "translator/core/thread.h"
#include "translator/x86_64/decode.h"

#define USER_ADDRESS_END (1UL << 47)

enum {
    FXSAVE_POINTER_OFFSET = 8,
    CODE_SELECTOR_64 = 0x33,
    STACK_SELECTOR = 0x2b,
};

/* The program has used ARCH_SET_CPUID. */
extern bool cpuid_may_fault;

/* Stops the program if that segment may hold other than 64-bit code. */
void check_code_selector(uint16_t selector);

/* Saved x87 state has the address of the last x87 instruction, in `size` bytes at that place. If it
 * is one in the cache, this makes it the program's. */
void correct_x87_pointer(const struct thread *thread, uint64_t place, size_t size);
