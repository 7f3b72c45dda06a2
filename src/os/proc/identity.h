/* Who a process is, as it sees itself. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct task_identity {
    pid_t inner_pid; /* in its own PID namespace */
    uid_t owner;
    uint64_t started_ns; /* on CLOCK_REALTIME */
};

/* Leaves `identity` as it is if the process has gone. */
void task_read_identity(pid_t pid, struct task_identity *identity);
