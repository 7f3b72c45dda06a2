/* The memory that a system call may write to or map anew. The kernel takes no fault on a
 * write-protected page, but fails the call, and often only after it has consumed its input. */
#pragma once

#include "translator/core/thread.h"

/* Comes before the thread's call, without the lock. It lifts any protection that is in the way. */
void call_writes_prepare(const struct thread *thread);
/* Whether another thread is in a call that may write to the page. Needs the lock. */
bool call_writes_are_pending(uint64_t page);
