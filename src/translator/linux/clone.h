/* The program's threads and processes, as they start and end. */
#pragma once

#include "translator/core/thread.h"

/* For clone, clone3, fork and vfork. */
long clone_make(struct thread *thread, long number, const long arguments[6]);
/* For exit and exit_group. Returns only CALL_NOT_BEGUN. */
long clone_exit(struct thread *thread, long number, long status);
