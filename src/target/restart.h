/* Restarting the system calls that fail with EINTR only because their thread is followed.
 *
 * The kernel wakes a traced thread for signals that it ignores, and for its tracer's stops. Most
 * calls then restart by themselves, but epoll_wait and others that signal(7) lists do not. Such a
 * call is run again with the same arguments, and ended when its first timeout would have passed. So
 * if the tracer dies meanwhile, the call only waits longer. */
#pragma once

#include "os/arch/system_call.h"
#include "target/sleep_log.h"

struct restart {
    pid_t tid, pid;
    enum {
        RESTART_NONE,
        RESTART_REWOUND, /* it is about to make the call again */
        RESTART_RUNNING,
    } stage;
    struct system_call call;
    uint64_t deadline_ns; /* 0 for none */
    long timeout_result;
    bool was_spared; /* its last EINTR was the program's own, and may still be in its registers */
    uint64_t resumed_ns; /* the follower sets it before it lets the thread run */
    struct sleep_log sleeps;
    struct {
        uint64_t first_argument, before_ns, after_ns;
    } seen; /* in the call that it was asleep in between those times */
};

/* Call before signalling a thread that may be asleep, or its call's first argument is lost. */
void restart_expect_signal(struct restart *restart);

/* These tell it of a stop. Afterwards, unless the stage is RESTART_NONE, the thread must be resumed
 * with PTRACE_SYSCALL; and while it is RESTART_RUNNING, interrupted at the deadline. */

/* `signal` is about to reach the thread, or is 0 at a stop that it would not have had alone. */
void restart_at_signal(struct restart *restart, int signal);
/* At a stop that would have interrupted it alone too, such as a group stop. */
void restart_leave_interrupted(struct restart *restart);
void restart_at_call_entry(struct restart *restart);
void restart_at_call_exit(struct restart *restart, long result);
