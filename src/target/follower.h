/* The follower's state, shared by follow.c and follow_stop.c. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "target/follow.h"
#include "target/restart.h"
#include "target/suspend.h"
#include "target/untraceable.h"

#include <pthread.h>
#include <semaphore.h>

struct task {
    struct followed_task shown; /* to observers */
    struct restart restart;
    bool is_group_stopped, was_offered_log;
    enum ptrace_use ptrace_use;
    unsigned calls_to_inspect; /* for a request to ptrace */
    /* A task has one tracer, so we let go of one that the program is about to trace. */
    bool is_wanted;
    pid_t wanted_by;      /* the task that is held until then */
    size_t awaited_count; /* of the tasks that this one is held for */
};

struct follower {
    ARRAY(struct follow_observer) observers;
    const pid_t *ids;
    size_t id_count;
    bool whole_processes, is_ending;
    /* The program that embeds us handles SIGCHLD. If it waits for any child, it may receive a
     * ptrace stop or exit that was meant for us, so the tasks must also be polled. */
    bool has_competing_waiter;
    pid_t keep;
    struct map tasks;   /* tid to struct task */
    struct map unowned; /* new tasks that stopped before their creator did: tid to stop code */
    size_t group_stopped_count;
    struct suspender suspender;
    uint64_t restart_due_ns; /* no restarted call has an earlier deadline; 0 if none has any */
    uint64_t logs_due_ns;    /* when new tasks get their sleep logs, or 0 */
    tly_error failure;       /* the first */
    int start_result;
    pthread_t thread;
    pid_t thread_id;
    sem_t started;
    _Atomic bool is_asked_to_stop;
    /* Only a child can wake waitid without a signal handler. This one exits when `wake_timer`
     * expires. */
    _Atomic pid_t waker;
    int wake_timer;      /* a timerfd */
    uint64_t expires_ns; /* what the follower's thread has set it to, or 0 */
    _Alignas(16) char waker_stack[16384];
};

#define TASK_OF(entry) ((struct task *)(uintptr_t)(entry)->value)

/* follow_stop.c */
struct task *follower_find_task(const struct follower *follower, pid_t tid);
/* `creator` is 0 for a task that was there from the start. */
int follower_begin_task(struct follower *follower, pid_t tid, pid_t pid, pid_t creator);
void follower_end_task(struct follower *follower, pid_t tid);
void follower_adopt_unowned(struct follower *follower);
/* Tells the observers what a task has stopped for, and lets it go on. */
void follower_handle_stop(struct follower *follower, pid_t tid, int stop_code);
/* Handles the stops and exits that the embedding program's own wait consumed. */
void follower_look_at_tasks(struct follower *follower);
/* Interrupts the restarted calls whose time is up. */
void follower_end_overdue_calls(struct follower *follower);
void follower_open_due_logs(struct follower *follower);
