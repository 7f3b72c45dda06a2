/* Works around each architecture's problems with single-stepping. The calling thread must be the
 * tracer, and the traced thread must be stopped. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The instruction that a thread is about to run. */
struct upcoming {
    uint64_t address, stack_pointer;
    bool is_system_call;
    bool may_branch_to_itself;
    bool hides_next;   /* one step runs the next instruction too */
    bool was_emulated; /* it can't be stepped, so it has been done in the thread's place */
};

/* What a thread's last exclusive load saw. A zeroed one is none. */
struct reservation {
    uint64_t address;
    uint8_t bytes[16];
};

/* False if the thread has gone, or its program is not a 64-bit one. No other thread of the
 * program may be running in user mode. */
bool stepping_prepare(pid_t tid, struct reservation *reservation, struct upcoming *upcoming);

/* Whether a SIGTRAP marks the end of a step. That of a system call has a code of its own. */
bool stepping_is_step(const siginfo_t *info);
