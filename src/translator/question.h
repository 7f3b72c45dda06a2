/* Asking the runner about the triggers. */
#pragma once

#include "translator/thread.h"

/* Sends the question in the thread's slab. Returns with the answer, or with none once the runner
 * has gone. */
void question_ask(const struct thread *thread, enum question_kind kind);
