/* The target is what is measured, and it decides how long the run lasts. Call target_open, open
 * events on its attach points or observe it, and call target_start. Then call target_wait until it
 * has ended, target_finish and target_close. */
#pragma once

#include "base/array.h"
#include "os/proc/cpus.h"
#include "os/proc/tasks.h"
#include "target/cgroup.h"
#include "target/follow.h"
#include "target/launch.h"

#include <poll.h>

enum target_kind {
    TARGET_COMMAND,   /* from its exec on, with its threads and children */
    TARGET_PROCESSES, /* all their threads and children, and what those start */
    TARGET_THREADS,   /* just those threads, and what they start */
    TARGET_CPUS,
    TARGET_CGROUP,
};

/* The others are made of tasks. */
static inline bool target_is_on_cpus(enum target_kind kind)
{
    return kind == TARGET_CPUS || kind == TARGET_CGROUP;
}

struct target_spec {
    enum target_kind kind;
    char *const *argv; /* with another kind, a command only says for how long; may be NULL */
    struct launch_options launch;
    id_list ids;
    bool omits_existing_children; /* of processes; those that start later still count */
    struct cpus cpus;             /* empty means all that are online */
    const char *cgroup;           /* one, or several with commas between */
};

/* Where to open events: the pid, cpu and flags arguments of perf_event_open. */
struct attach_point {
    pid_t pid; /* the thread's process; -1 for CPUs and cgroups */
    pid_t tid; /* -1 for a CPU, or the cgroup's descriptor */
    int cpu;   /* -1 follows the thread everywhere */
    unsigned long flags;
    const char *cgroup; /* its name, or NULL */
};

struct target_ending {
    pid_t id;
    int fd; /* readable at the end, or -1 */
};

#define NOTE_BACKGROUND                                                                            \
    "processes were still running in the background when the command ended, and their later "      \
    "work is missing; make the command wait for them"

#define NOTE_MISSING_CHILDREN                                                                      \
    "some children of the process are left out, since this user may not inspect them"

struct target {
    const struct target_spec *spec;
    struct launch launch; /* its pid is 0 if there is no command */
    struct cpus cpus;     /* those asked for, or all that it can be measured on */
    id_list ids;          /* the processes with their children, the threads, or the command */
    cgroup_list cgroups;
    ARRAY(struct follow_observer) observers;
    struct follower *follower;
    bool follower_was_used;
    ARRAY(struct target_ending) endings;
    uint64_t started_ns, ended_ns; /* clock_now_ns */
    int interruption;              /* the signal that ended the measurement early, or 0 */
    bool may_miss_threads;         /* some kept starting during the attach, and couldn't be held */
    bool misses_children;          /* some that the processes had are out of this user's reach */
    bool has_background;           /* see target_await_background */
    bool has_orphans;              /* they have ended, but the command's usage figures lack them */
    char dropped_program[16];      /* the first whose events the kernel dropped, or "" */
    bool are_drops_known;          /* so that "" means that there was none */
    tly_error follow_refusal;      /* see target_try_following */
};

/* Checks that the target exists, and starts the command as far as its exec. Whatever it returns,
 * call target_close. `spec` must outlive the target. */
int target_open(struct target *target, const struct target_spec *spec, tly_error *error);

/* Adds to `ids` the descendants that the processes have by now. target_open and target_attach do.
 */
int target_find_children(struct target *target, tly_error *error);

struct target_attacher {
    /* Opens events, disabled, and inherited if the attach point is a thread. -ESRCH is not a
     * failure. */
    int (*open)(void *context, const struct attach_point *point, tly_error *error);
    /* Closes all that `open` opened, so that the attach can start again. */
    void (*close_all)(void *context);
    void *context;
};

/* Calls `open` for each CPU of a CPU or cgroup target, or else for each thread, with cpu -1. Every
 * thread ends up with exactly one set of events, opened or inherited, however fast they start. */
int target_attach(struct target *target, const struct target_attacher *attacher, tly_error *error);
/* The same for one CPU of a CPU or cgroup target. */
int target_attach_cpu(const struct target *target, int cpu, const struct target_attacher *attacher,
                      tly_error *error);

/* Finds out whether ptrace may follow running processes or threads. If not, `follow_refusal` has a
 * code and the cause. */
void target_try_following(struct target *target);
/* Registers callbacks for each task that starts, execs or ends. Call it before target_follow. */
int target_observe(struct target *target, const struct follow_observer *observer, tly_error *error);
/* Starts following, if anything observes. Does nothing the second time. */
int target_follow(struct target *target, tly_error *error);

/* Follows, notes the time and releases the command. If its exec fails, target_exit_status gives
 * 126 or 127. */
int target_start(struct target *target, tly_error *error);

enum target_wake {
    TARGET_ENDED,
    TARGET_DEADLINE,
    TARGET_READY /* see the `revents` of `fds` */
};

/* Sleeps until the target ends, clock_now_ns reaches `deadline_ns` (0 for never) or one of `fds`
 * is ready. Returns a target_wake, or a negative error. After interrupt_catch, Ctrl-C and SIGTERM
 * reach a command and end the wait when it ends, or end the wait at once if there is none. */
int target_wait(struct target *target, uint64_t deadline_ns, struct pollfd *fds, size_t fd_count,
                tly_error *error);

/* Finds out whether a command that has ended left processes running. Helpers and killed children
 * end just after their parent, so they are given a moment. Call it before the last reading. */
void target_await_background(struct target *target, bool (*is_running)(void *context),
                             void *context);

/* Ends the measurement as SIGTERM would, without marking it as interrupted. */
void target_end(struct target *target);

/* Stops following, and reaps the command if it has ended. Returns an observer's failure. */
int target_finish(struct target *target, tly_error *error);
/* The command's, or 0 if there is none. */
int target_exit_status(const struct target *target);
void target_close(struct target *target);
