/* A thread's own counts, for ENGINE_CALL_READ. */
#pragma once

#include "translator/thread.h"

/* The ENGINE_COUNTS totals up to now. */
const uint64_t *totals_update(struct thread *thread);
/* For a thread whose account is new. */
void totals_forget(struct thread *thread);
