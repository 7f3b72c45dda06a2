/* The program's system calls. Most go to the kernel as they are. */
#pragma once

#include "translator/core/thread.h"

long syscalls_make(struct thread *thread, long number, long arguments[6]);
/* The same, once the scheduler has had its say. */
long syscalls_forward(struct thread *thread, long number, long arguments[6]);

/* Fills the bytes from the thread's fixed sequence. Returns `size` or -EFAULT. */
long pinned_random_bytes(struct thread *thread, char *bytes, size_t size);
