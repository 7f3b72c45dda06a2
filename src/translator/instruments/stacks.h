/* Follows a thread as it switches stacks, through coroutines, longjmp, exceptions and Go's
 * scheduler. An instrument that keeps state for a stack parks that state when the thread leaves the
 * stack, and gets it back when any thread returns to it. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "translator/core/thread.h"

struct stack_place {
    uint64_t pointer;
    bool is_signal_stack;
    uint64_t goroutine, top; /* 0 outside Go, which alone moves its stacks */
};

struct stack_switch {
    struct stack_place from, to;
    bool suspends; /* a goroutine has given the thread up, rather than called on another stack */
};

/* The load of the stack pointer that the `stack_switched` hooks are being told of. */
const struct stack_switch *stacks_last_switch(const struct thread *thread);
/* Whether the thread is still in the call whose frame ends there, or in a handler that
 * interrupted it. */
bool stacks_stay_below(const struct stack_switch *change, uint64_t frame);
bool is_on_signal_stack(const struct thread *thread, uint64_t address);

struct parked_stack {
    struct stack_place place;
    uint64_t frame, return_address; /* a call that is under way, to know the stack by */
    uint64_t value;
};

/* A zeroed one is empty. Its functions need the lock. */
struct parked_stacks {
    ARRAY(struct parked_stack) all;
    struct map by_place; /* 1 + a place in `all` */
};

/* `frame` is the stack pointer that the call's return will leave, and `value` is not 0. Returns the
 * value of an abandoned stack that this one replaces, or 0. */
uint64_t stacks_park(struct parked_stacks *parked, const struct stack_place *place, uint64_t frame,
                     uint64_t value);
/* The value that was parked there, or 0. `distance` becomes how far the stack has been moved. */
uint64_t stacks_resume(struct parked_stacks *parked, const struct stack_place *place,
                       int64_t *distance);
