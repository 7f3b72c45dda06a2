/* Following a target's threads and children one by one, with ptrace.
 *
 * A task has one tracer, so all that need to follow a target share one follower as its observers.
 * The follower has a thread of its own, on which every observer runs, so observers may make ptrace
 * requests of the task that they are told about. That task is stopped meanwhile, except where
 * noted. When the follower stops, or its process dies, every task runs on. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct followed_task {
    pid_t tid, pid;
    pid_t creator;  /* the thread that made it; 0 if it was there from the start */
    uint64_t stops; /* each cost it a context switch that was not its own */
    /* Why it is no longer followed, for task_ended, as a note on a result; NULL if it has died. */
    const char *omission;
};

/* Any function may be NULL. A failure is kept for follower_stop, and following goes on. */
struct follow_observer {
    /* Before a new task's first instruction. One that was there from the start is not stopped. */
    int (*task_began)(void *context, const struct followed_task *task, tly_error *error);
    /* Before the new program's first instruction. A thread that is not the first takes the
     * process's number when it calls exec: `former_tid` is the one that it had. */
    int (*task_execed)(void *context, const struct followed_task *task, pid_t former_tid,
                       tly_error *error);
    /* The task has exited, or was detached because it can't work under ptrace. Its files in /proc
     * are usually still there. */
    void (*task_ended)(void *context, const struct followed_task *task);
    /* A signal is about to reach the task. True swallows it. */
    bool (*signal_arrived)(void *context, const struct followed_task *task, const siginfo_t *info);
    /* Runs last, on the follower's thread, while the tasks run. */
    void (*following_ends)(void *context);
    void *context;
};

struct follower;

/* Follows the given threads or, with `whole_processes`, all threads of those processes; and all
 * that they start. Returns once task_began has run for each that exists. `keep` is a child of ours
 * that the follower must leave unreaped, or 0; following ends when it does. */
int follower_start(struct follower **follower, const pid_t *ids, size_t id_count,
                   bool whole_processes, pid_t keep, const struct follow_observer *observers,
                   size_t observer_count, tly_error *error);
/* Detaches from all tasks, and frees the follower. Returns the first failure of an observer. */
int follower_stop(struct follower *follower, tly_error *error);
