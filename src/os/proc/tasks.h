/* What /proc says about processes and threads. Failures are negative errno values. */
#pragma once

#include "base/array.h"

#include <stdint.h>
#include <sys/types.h>

typedef ARRAY(pid_t) id_list;

/* Append the threads of a process, and the processes that a thread has started. */
int task_list_threads(pid_t pid, id_list *threads);
int task_list_children(pid_t pid, pid_t tid, id_list *children);

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

struct task_signals {
    uint64_t pending; /* for it or for its process */
    uint64_t handled;
    uint64_t ignored; /* by its choice or by default */
};

struct task_status {
    pid_t pid, parent, tracer;
    bool is_dead; /* but not yet reaped */
    uint64_t context_switches;
    struct task_signals signals;
};

int task_read_status(pid_t tid, struct task_status *status);
/* All are empty if the thread has gone. */
struct task_signals task_signals_read(pid_t tid);

bool task_is_alive(pid_t tid);
/* Whether a process that is newer than `pid` is in our process group and has lost its parent, or
 * has that NAME=VALUE, which may be NULL, in its environment. */
bool task_is_any_job_since(pid_t pid, const char *variable);

/* False after an exec of a setuid or unreadable program, unless the thread now runs as root. */
bool task_is_dumpable(pid_t tid);

enum {
    TASK_NAME_SIZE = 64
};

/* Leaves `name` as it is if the thread has gone. */
void task_read_name(pid_t tid, char name[TASK_NAME_SIZE]);
