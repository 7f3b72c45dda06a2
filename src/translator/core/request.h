/* Asking the runner about the triggers. */
#pragma once

#include "translator/core/thread.h"

/* Sends the request in the thread's slab. Returns with the answer, or with none once the runner
 * has gone. */
void request_send(const struct thread *thread, enum request_kind kind);
