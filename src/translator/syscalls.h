/* The program's system calls. Most go to the kernel as they are. */
#pragma once

#include "translator/thread.h"

#define USES_GS_REASON "it uses the GS register, which the exact engine needs for itself"

/* Makes the call that the thread's registers describe, and returns its result. */
long syscalls_make(struct thread *thread);

/* Fills the bytes from the thread's fixed sequence. Returns `size` or -EFAULT. */
long pinned_random_bytes(struct thread *thread, char *bytes, size_t size);
