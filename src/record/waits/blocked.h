/* What /proc tells about a thread that is off its CPU. The thread is neither stopped nor woken. */
#pragma once

#include "base/map.h"

#include <sys/types.h>

struct blocked_thread {
    int64_t call; /* the system call's number, or -1 if there is none, as in a page fault */
    uint64_t arguments[6];
    uint64_t stack_pointer, program_counter;
    bool is_stopped; /* left false, since finding out takes thread_is_stopped */
};

/* A 64-bit program's coroutine may have a low stack too, but its C library is high. */
static inline bool blocked_thread_is_32_bit(const struct blocked_thread *thread)
{
    return (thread->stack_pointer | thread->program_counter) <= UINT32_MAX;
}

/* Fails with -EBUSY if the thread is running or ready to run, -ESRCH if it has ended, and -EPERM if
 * we may not trace it. `fd` starts as -1. It saves time on a second call, and the caller closes it.
 */
int blocked_thread_read(pid_t tid, int *fd, struct blocked_thread *thread);

/* Why that was refused, and what to do about it. */
const char *blocked_thread_refusal(pid_t tid);

/* As ps shows it, or 0. */
char thread_state_letter(pid_t tid);

/* By a signal or a debugger. Its system call is then the one that this interrupted. Threads stop
 * together, so `stops` remembers each process's state; empty it as time passes. */
bool thread_is_stopped(struct map *stops, pid_t pid, pid_t tid,
                       const struct blocked_thread *thread);

/* All the time that it has spent waiting for a CPU; 0 if the kernel keeps no account. */
uint64_t thread_run_delay_ns(pid_t tid);
