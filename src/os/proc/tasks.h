/* What /proc says about processes and threads. Failures are negative errno values. */
#pragma once

#include "base/array.h"

#include <stdint.h>
#include <sys/types.h>

typedef ARRAY(pid_t) id_list;

/* Append all processes, the threads of one, and the processes that a thread has started. */
int task_list_processes(id_list *processes);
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

/* The fields of a stat file, as proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3, /* a letter, as ps shows it */
    STAT_PARENT,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_NS = 14,
    STAT_SYSTEM_NS,
    STAT_CHILDRENS_USER_NS,
    STAT_CHILDRENS_SYSTEM_NS,
    STAT_THREADS = 20,
    STAT_STARTED_NS = 22, /* on CLOCK_BOOTTIME */
    STAT_FIELDS
};

/* Times are whole clock ticks. A process's file adds up all of its threads. */
int task_read_stat(pid_t id, bool is_whole_process, uint64_t fields[STAT_FIELDS]);

/* Who a process is, as it sees itself. */
struct task_identity {
    pid_t inner_pid; /* in its own PID namespace */
    uid_t owner;
    uint64_t started_ns; /* on CLOCK_REALTIME */
};

/* Leaves `identity` as it is if the process has gone. */
void task_read_identity(pid_t pid, struct task_identity *identity);

bool task_is_alive(pid_t tid);

/* What tells the jobs that a command has left running from other processes. */
struct job_search {
    pid_t command;
    uint64_t since_ns;    /* on CLOCK_BOOTTIME, just before the command ran */
    const char *variable; /* NAME=VALUE that only it and its descendants have, or NULL */
    pid_t newest;         /* the last PID given out, which the search fills in */
};

/* Whether a newer process is in our process group and has lost its parent, or has the variable. */
bool task_is_any_job(struct job_search search);

/* False after an exec of a setuid or unreadable program, unless the thread now runs as root. */
bool task_is_dumpable(pid_t tid);

enum {
    TASK_NAME_SIZE = 64
};

/* Leaves `name` as it is if the thread has gone. */
void task_read_name(pid_t tid, char name[TASK_NAME_SIZE]);
