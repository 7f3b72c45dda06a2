/* Valgrind's client requests, which only tallyho-valgrind serves. A thread counts while its process
 * is instrumented and the thread itself is collecting. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

enum {
    RUNNING_ON_VALGRIND = 0x1001,

    CALLGRIND_DUMP = CLIENTS_OF_CALLGRIND,
    CALLGRIND_ZERO,
    CALLGRIND_TOGGLE,
    CALLGRIND_DUMP_WITH_LABEL,
    CALLGRIND_START,
    CALLGRIND_STOP,
    CODSPEED_SKIP_OBJECT, /* which would change no total */
    CODSPEED_DESCRIBE,

    CACHEGRIND_START = CLIENTS_OF_CACHEGRIND,
    CACHEGRIND_STOP,
};

/* Flips the thread's collection. It takes effect at the thread's next dispatch. */
void client_toggle_collection(const struct thread *thread);
/* Has the runner zero or dump the counts, and takes the lock for that. The thread must then go on
 * by dispatch_address or dispatch_indirect. A dump's trigger is in the `path` of its request. */
void client_tell_runner(struct thread *thread, enum request_kind kind);

/* For the hooks `begins_block` and `begins_trace` of an instrument that serves requests. */
bool client_request_begins_block(const struct translation *translation,
                                 const struct instruction *next);
bool client_request_is_first(const struct translation *translation);
