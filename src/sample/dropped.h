/* Detects tasks whose events the kernel removed. It does that silently when a task execs a program
 * that is setuid, setgid or unreadable, or gains file capabilities. The task's records then show an
 * exec and an exit with no mapping between them, which is otherwise impossible. */
#pragma once

#include "os/perf/kernel.h"
#include "os/proc/tasks.h"

#define NOTE_DROPPED_COUNTERS                                                                      \
    "the kernel drops the counters of a setuid or unreadable program, such as sudo; run tallyho "  \
    "itself as the user that it becomes"

/* What matters here of one of the kernel's records. */
struct task_step {
    enum {
        STEP_OTHER,
        STEP_FORK,
        STEP_EXEC,
        STEP_MAP,
        STEP_EXIT
    } kind;
    pid_t pid, tid;
    pid_t parent;     /* of a fork or an exit */
    char program[16]; /* of an exec */
};

struct task_step task_step_of(const struct perf_event_header *record);

/* A zeroed one has seen nothing. */
struct dropped {
    ARRAY(struct task_step) execs; /* that have mapped nothing yet */
    id_list tasks;                 /* whose events were dropped, and which may still be running */
    char program[16];              /* the first such, or "" */
};

/* Takes a task's steps in order of time. False if memory ran out. */
bool dropped_take(struct dropped *dropped, const struct task_step *step);
bool dropped_is_any_running(struct dropped *dropped);
void dropped_free(struct dropped *dropped);
