/* Keeps the threads that take turns on one real CPU. Waking a thread on an idle one costs several
 * times as much, and leaves its data behind. It is done only where the program can't see it, under
 * PIN_CPUS. Both functions need the turn. */
#pragma once

#include "translator/core/thread.h"

/* For the thread that is to run next, which may be the caller. */
void placement_choose(struct thread *next, bool is_caller);
/* Lets the thread run anywhere, so that what it starts can too. */
void placement_release(struct thread *thread);
