/* Valgrind's client requests, which only tallyho-valgrind serves. A thread counts while its process
 * is instrumented and the thread itself is collecting. */
#pragma once

#include "translator/core/thread.h"

/* Flips the thread's collection. It takes effect at the thread's next dispatch. */
void client_toggle_collection(const struct thread *thread);
/* Has the runner zero or dump the counts, and takes the lock for that. The thread must then go on
 * by dispatch_address or dispatch_indirect. A dump's trigger is in the `path` of its request. */
void client_tell_runner(struct thread *thread, enum request_kind kind);
