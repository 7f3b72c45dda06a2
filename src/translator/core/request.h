/* Sends requests to the runner, the Tallyho process that started the command, for things that the
 * translator can't do itself. */
#pragma once

#include "translator/core/mappings.h"
#include "translator/core/thread.h"

/* Sends the request in the thread's slab. Returns with the answer, or with none once the runner
 * has gone. */
void request_send(const struct thread *thread, enum request_kind kind);
/* Sends one for the calling thread, and returns it with the answer. */
const struct request *request_about_mapping(const struct mapping *mapping, enum request_kind kind);
