/* The program's futexes. The scheduler keeps the waiters of those that only this process can reach.
 * Those in shared memory, and those that inherit priorities, are left to the kernel. All of this
 * needs the turn. */
#pragma once

#include "translator/core/thread.h"

long futexes_call(struct thread *thread, long arguments[6]);
/* Does what the kernel does to that word when a thread exits. */
void futexes_clear_at_exit(uint64_t address);
/* Wakes the waiters whose words the kernel may have changed, as it does a robust futex's. */
void futexes_wake_changed(void);
/* For when something that the scheduler does not see may wake a futex. */
void futexes_leave_to_kernel(void);
