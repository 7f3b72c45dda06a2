/* What the calling convention says about a thread that this one traces and has stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct call_state {
    uint64_t program_counter, stack_pointer;
    uint64_t result; /* just after a return */
    /* At a function's first instruction: */
    uint64_t arguments[2];
    uint64_t return_address;
    uint64_t stack_after_return;
    uint64_t thread_pointer;
};

/* False if the thread has gone, or its program is not a 64-bit one. */
bool call_state_read(pid_t tid, struct call_state *state);

/* At the start of glibc's longjmp, where it will land; 0 if that can't be told. */
uint64_t call_state_jump_target(pid_t tid, const struct call_state *state);
