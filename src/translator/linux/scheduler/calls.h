/* The program's system calls, where its threads take turns: which may block, and how each waits. */
#pragma once

#include "translator/core/thread.h"
#include "translator/runtime/arena.h"

static inline bool threads_take_turns(void)
{
    return arena->pins.mask & PIN_THREADS;
}

/* Call it without the turn. */
long calls_make(struct thread *thread, long number, long arguments[6]);
/* Whether one thread's call may end the one in which another is blocked. */
bool calls_may_end(long cause, long blocked);

/* A thread has become ready through nothing that the process did, after all had waited that long.
 */
void calls_note_outside_event(uint64_t waited);
/* A call that may block has taken that long, and no other thread was there to see whether it did.
 */
void calls_note_lone_wait(uint64_t length);
/* The `signal` hook. */
void calls_note_signal(struct thread *thread, bool is_entry);
