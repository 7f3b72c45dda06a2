/* Emulates syscall user dispatch. The kernel selects system calls by the address that they come
 * from, but under translation they all come from the translator. */
#pragma once

#include "translator/core/thread.h"

/* PR_SET_SYSCALL_USER_DISPATCH */
long user_dispatch_set(struct thread *thread, const long arguments[6]);
/* Whether the call is not to be made. Then a signal waits, and the call has that result. */
bool user_dispatch_takes(struct thread *thread, long number, long *result);
