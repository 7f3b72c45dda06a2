/* Reads the state of a stopped, traced thread, according to the calling convention. */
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
    uint64_t goroutine; /* if it is running Go */
};

/* False if the thread has gone, or its program is not a 64-bit one. */
bool call_state_read(pid_t tid, struct call_state *state);

enum jump_kind {
    JUMP_LONG, /* glibc's longjmp */
    JUMP_SET_CONTEXT,
    JUMP_SWAP_CONTEXT,
};

struct jump_target {
    uint64_t address, stack;
};

/* At the start of such a function, where it will land; zeroed if that can't be told. */
struct jump_target call_state_jump_target(pid_t tid, const struct call_state *state,
                                          enum jump_kind kind);

/* False if the stack shows that a call is over. Only x86-64 keeps the address in a known place. */
bool call_state_may_return(pid_t tid, uint64_t return_address, uint64_t stack_after_return);

/* For a thread that is about to run a signal handler. True if it has already hit a breakpoint on
 * its next instruction; it will then hit it again after the handler. That is always so on arm64.
 * On x86-64 this makes it so, and only in Go, whose handlers lose the flag that prevents it. */
bool call_state_repeat_hit(pid_t tid, bool is_in_go);
