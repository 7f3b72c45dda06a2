/* The system calls that wait for time to pass or for a descriptor. The thread waits in the
 * scheduler, and makes the call once it will not block. All of this needs the turn. */
#pragma once

#include "translator/core/thread.h"

#include <time.h>

enum {
    RELATIVE = -1 /* in place of a clock */
};

/* Reads the timespec at that address, which may be 0. Returns 0 or the call's failure. */
long waits_read_deadline(long address, clockid_t clock, uint64_t *deadline);
/* What a call returns when the thread's signal has interrupted it. */
long waits_interrupted(const struct thread *thread, bool may_restart);
/* Has the kernel make a call that may block, and whose argument at `place` is a time on that clock.
 */
long waits_call_until(struct thread *thread, long number, const long arguments[6], int place,
                      clockid_t clock);

long waits_sleep(struct thread *thread, long number, long arguments[6]);
/* For poll, select, epoll_wait and their kin. */
long waits_poll(struct thread *thread, long number, long arguments[6]);
/* For a call on the descriptor in its first argument, with the flags of recv or send. `size` is
 * SIZE_MAX if it is not known. */
long waits_read(struct thread *thread, long number, long arguments[6], size_t size, int flags);
long waits_write(struct thread *thread, long number, long arguments[6], size_t size, int flags);
