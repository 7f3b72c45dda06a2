#include "target/follow.h"

#include "base/map.h"
#include "base/scope.h"
#include "os/arch/resume.h"
#include "os/signals.h"
#include "os/sysfs.h"
#include "os/tasks.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct follower {
    ARRAY(struct follow_observer) observers;
    const pid_t *ids;
    size_t id_count;
    bool whole_processes, is_ending;
    pid_t keep;
    struct map tasks;   /* tid to struct followed_task */
    struct map unowned; /* new tasks that stopped before their creator did: tid to stop code */
    tly_error failure;  /* the first */
    int start_result;
    pthread_t thread;
    pid_t thread_id;
    sem_t started;
    /* Only a child can wake waitid without a signal handler. This one ends when the bell rings. */
    pid_t doorman;
    int bell;
    _Alignas(16) char doorman_stack[16384];
};

#define TELL_OBSERVERS(follower, function, ...)                                                    \
    ARRAY_EACH (observer, &(follower)->observers) {                                                \
        tly_error *first = (follower)->failure.code ? NULL : &(follower)->failure;                 \
        if (observer->function && !(follower)->is_ending)                                          \
            observer->function(observer->context, __VA_ARGS__, first);                             \
    }

static struct followed_task *task_numbered(const struct follower *follower, pid_t tid)
{
    const uint64_t *task = map_find(&follower->tasks, tid);
    return task ? (struct followed_task *)(uintptr_t)*task : NULL;
}

static int begin_task(struct follower *follower, pid_t tid, pid_t pid, pid_t creator)
{
    AUTO_FREE struct followed_task *task = malloc(sizeof *task);
    if (!task || !map_put(&follower->tasks, tid, (uintptr_t)task))
        return FAIL_MEMORY(&follower->failure);
    *task = (struct followed_task){.tid = tid, .pid = pid, .creator = creator};
    TELL_OBSERVERS(follower, task_began, task);
    task = NULL;
    return 0;
}

static void end_task(struct follower *follower, pid_t tid)
{
    AUTO_FREE struct followed_task *task = task_numbered(follower, tid);
    ARRAY_EACH (observer, &follower->observers)
        if (task && observer->task_ended && !follower->is_ending)
            observer->task_ended(observer->context, task);
    map_remove(&follower->tasks, tid);
    map_remove(&follower->unowned, tid);
}

static int fail_seize(struct follower *follower, pid_t tid, int code, pid_t tracer)
{
    tly_error *error = &follower->failure;
    code = FAIL_SYSTEM(error, code, "cannot follow the threads of %d with ptrace", tid);
    int64_t scope = 0;
    sysfs_read_number(&scope, "/proc/sys/kernel/yama/ptrace_scope");
    if (tracer)
        error_hint(error, "process %d is tracing it already", tracer);
    else if (scope)
        error_hint(error, "kernel.yama.ptrace_scope is %d; setting it to 0 allows this",
                   (int)scope);
    else
        error_hint(error, "it must be your own process, and no seccomp filter may forbid ptrace");
    return code;
}

/* `pid` is 0 if it is not known. Returns 1 if the thread is newly ours. */
static int seize(struct follower *follower, pid_t tid, pid_t pid)
{
    if (task_numbered(follower, tid))
        return 0;
    long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    int code = ptrace(PTRACE_SEIZE, tid, NULL, options) ? errno : 0;
    struct task_status status = {.pid = pid ?: tid};
    bool is_gone = (code || !pid) && (task_read_status(tid, &status) < 0 || status.is_dead);
    if (!code)
        return begin_task(follower, tid, status.pid, 0) ?: 1;
    /* A thread that one of ours has just started is announced by its creator. */
    if (is_gone || status.tracer == follower->thread_id)
        return 0;
    return fail_seize(follower, tid, code, status.tracer);
}

static int seize_process(struct follower *follower, pid_t pid)
{
    for (bool found_more = true; found_more;) {
        AUTO(array_free) id_list threads = {0};
        int code = task_list_threads(pid, &threads);
        if (code < 0 && code != -ENOENT && code != -ESRCH)
            return FAIL_SYSTEM(&follower->failure, code, "cannot list the threads of %d", pid);
        found_more = false;
        ARRAY_EACH (tid, &threads) {
            int is_new = seize(follower, *tid, pid);
            TRY(is_new);
            found_more |= is_new;
        }
    }
    return 0;
}

static void resume(pid_t tid, int stop_code, int signal)
{
    bool is_group_stop = stop_code >> 8 == PTRACE_EVENT_STOP && (stop_code & 0xff) != SIGTRAP;
    ptrace(is_group_stop ? PTRACE_LISTEN : resume_request(tid), tid, NULL, (long)signal);
}

static void collect_stop(pid_t tid)
{
    waitid(P_PID, tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

static void welcome(struct follower *follower, pid_t tid, pid_t creator, pid_t creator_pid)
{
    const uint64_t *early = map_find(&follower->unowned, tid);
    siginfo_t stop = {.si_code = CLD_TRAPPED, .si_status = early ? (int)*early : 0};
    if (!tid || task_numbered(follower, tid) ||
        (!early && waitid(P_PID, tid, &stop, WEXITED | WSTOPPED | __WALL)) ||
        stop.si_code != CLD_TRAPPED)
        return;
    map_remove(&follower->unowned, tid);
    event_message(tid); /* returns once it is off its CPU */
    bool is_thread = !tgkill(creator_pid, tid, 0) || errno != ESRCH;
    if (begin_task(follower, tid, is_thread ? creator_pid : tid, creator) < 0)
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
    else
        resume(tid, stop.si_status, 0);
}

/* A creator that is killed inside fork never announces its child, which must not wait for ever. */
static void adopt_unowned(struct follower *follower)
{
    for (const struct map_entry *entry; (entry = map_next(&follower->unowned, NULL));) {
        pid_t tid = (pid_t)entry->key;
        struct task_status status = {.pid = tid};
        task_read_status(tid, &status);
        pid_t creator = status.pid == tid ? status.parent : status.pid;
        welcome(follower, tid, creator, creator);
        map_remove(&follower->unowned, tid);
    }
}

static void handle_exec(struct follower *follower, pid_t tid)
{
    /* The kernel refuses requests about a renumbered thread until this stop is collected. */
    collect_stop(tid);
    pid_t former_tid = event_message(tid);
    struct followed_task *task = task_numbered(follower, former_tid);
    if (task && former_tid != tid) {
        end_task(follower, tid);
        map_remove(&follower->tasks, former_tid);
        map_put(&follower->tasks, tid, (uintptr_t)task); /* there is room: one has just gone */
        task->tid = tid;
    }
    if (task)
        TELL_OBSERVERS(follower, task_execed, task, former_tid);
}

static bool is_swallowed(struct follower *follower, const struct followed_task *task)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info))
        return false;
    bool swallowed = false;
    ARRAY_EACH (observer, &follower->observers)
        if (observer->signal_arrived)
            swallowed |= observer->signal_arrived(observer->context, task, &info);
    return swallowed;
}

static void handle_stop(struct follower *follower, pid_t tid, int stop_code)
{
    struct followed_task *task = task_numbered(follower, tid);
    int event = stop_code >> 8, signal = 0;
    if (task)
        task->stops++;
    if (event == PTRACE_EVENT_EXEC) {
        handle_exec(follower, tid);
    } else if (!task) {
        collect_stop(tid);
        if (!map_put(&follower->unowned, tid, stop_code))
            ptrace(PTRACE_DETACH, tid, NULL, NULL);
        return;
    } else if (!event) {
        signal = is_swallowed(follower, task) ? 0 : stop_code;
    } else if (event != PTRACE_EVENT_STOP) {
        welcome(follower, event_message(tid), tid, task->pid);
    }
    resume(tid, stop_code, signal);
}

/* False when there is no more to follow. Nothing is collected before it is handled, so a dead
 * task is still in /proc, and a signal still reaches its task if we die. */
static bool handle_next(struct follower *follower, int flags)
{
    siginfo_t change = {0};
    if (waitid(P_ALL, 0, &change, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | flags))
        return errno == EINTR;
    pid_t tid = change.si_pid;
    if (!tid || tid == follower->doorman)
        return false;
    if (change.si_code == CLD_TRAPPED) {
        handle_stop(follower, tid, change.si_status);
        return true;
    }
    end_task(follower, tid);
    if (tid == follower->keep)
        return false;
    waitid(P_PID, tid, &change, WEXITED | __WALL);
    adopt_unowned(follower);
    return true;
}

static void handle_pending(struct follower *follower)
{
    for (size_t left = 2 * follower->tasks.count; left && handle_next(follower, WNOHANG); left--)
        continue;
}

/* It shares our memory and thread pointer, so it makes bare system calls only. */
__attribute__((no_sanitize("address", "thread"))) static int await_bell(void *context)
{
    const struct follower *follower = context;
    uint64_t rings;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_tgkill, syscall(SYS_getppid), follower->thread_id, 0) == 0)
        syscall(SYS_read, follower->bell, &rings, sizeof rings);
    return 0;
}

static int seize_all(struct follower *follower)
{
    follower->thread_id = gettid();
    follower->doorman = clone(await_bell, follower->doorman_stack + sizeof follower->doorman_stack,
                              CLONE_VM | CLONE_FILES | CLONE_FS, follower);
    if (follower->doorman < 0)
        return FAIL_SYSTEM(&follower->failure, errno, "cannot start following");
    for (size_t i = 0; i < follower->id_count; i++)
        TRY(follower->whole_processes ? seize_process(follower, follower->ids[i])
                                      : seize(follower, follower->ids[i], 0));
    return 0;
}

/* The end of this thread detaches every task without interrupting its system call, which
 * PTRACE_DETACH cannot do. */
static void *follow(void *context)
{
    struct follower *follower = context;
    int result = follower->start_result = seize_all(follower);
    sem_post(&follower->started);
    while (!result && handle_next(follower, 0))
        continue;
    if (follower->doorman > 0) {
        eventfd_write(follower->bell, 1);
        TEMP_FAILURE_RETRY(waitpid(follower->doorman, NULL, __WALL));
        follower->doorman = 0;
    }
    handle_pending(follower);
    ARRAY_EACH (observer, &follower->observers)
        if (observer->following_ends)
            observer->following_ends(observer->context);
    /* Signals that the observers caused before they withdrew must not reach the program. */
    follower->is_ending = true;
    handle_pending(follower);
    return NULL;
}

static void follower_free(struct follower *follower)
{
    MAP_EACH (entry, &follower->tasks)
        free((void *)(uintptr_t)entry->value);
    map_free(&follower->tasks);
    map_free(&follower->unowned);
    array_free(&follower->observers);
    guard_close(&follower->bell);
    free(follower);
}

DEFINE_GUARD(guard_follower, struct follower *, follower_free)

static int start_thread(struct follower *follower)
{
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    return pthread_create(&follower->thread, NULL, follow, follower);
}

int follower_start(struct follower **started, const pid_t *ids, size_t id_count,
                   bool whole_processes, pid_t keep, const struct follow_observer *observers,
                   size_t observer_count, tly_error *error)
{
    *started = NULL;
    AUTO(guard_follower) struct follower *follower = calloc(1, sizeof *follower);
    if (!follower)
        return FAIL_MEMORY(error);
    follower->ids = ids;
    follower->id_count = id_count;
    follower->whole_processes = whole_processes;
    follower->keep = keep;
    follower->bell = eventfd(0, EFD_CLOEXEC);
    sem_init(&follower->started, 0, 0);
    for (size_t i = 0; i < observer_count; i++)
        if (!ARRAY_PUSH(&follower->observers, observers[i]))
            return FAIL_MEMORY(error);
    int code = follower->bell < 0 ? errno : start_thread(follower);
    if (code)
        return FAIL_SYSTEM(error, code, "cannot start following");
    TEMP_FAILURE_RETRY(sem_wait(&follower->started));
    if (follower->start_result < 0)
        return error_negative(follower_stop(TAKE(follower), error));
    *started = TAKE(follower);
    return 0;
}

int follower_stop(struct follower *follower, tly_error *error)
{
    eventfd_write(follower->bell, 1);
    pthread_join(follower->thread, NULL);
    /* The join returns a moment before the kernel detaches the tasks. */
    while (!tgkill(getpid(), follower->thread_id, 0))
        sched_yield();
    int code = error_pass_on(error, &follower->failure);
    follower_free(follower);
    return code;
}
