#include "target/follower.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file/descriptor.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"
#include "os/process/signals.h"
#include "target/interrupt.h"
#include "target/reaper.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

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
    if (follower_find_task(follower, tid))
        return 0;
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    int code = ptrace(PTRACE_SEIZE, tid, NULL, options) ? errno : 0;
    struct task_status status = {.pid = pid ?: tid};
    bool is_gone = (code || !pid) && (task_read_status(tid, &status) < 0 || status.is_dead);
    if (!code)
        return follower_begin_task(follower, tid, status.pid, 0) ?: 1;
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

#define LOOK_FOR_TAKEN_NS (5 * NS_PER_MS)

/* It shares our memory and thread pointer, so it makes bare system calls only. */
__attribute__((no_sanitize("address", "thread"))) static int await_timer(void *context)
{
    const struct follower *follower = context;
    uint64_t expirations;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_tgkill, syscall(SYS_getppid), follower->thread_id, 0) == 0 &&
        descriptor_is_ours(follower->wake_timer))
        syscall(SYS_read, follower->wake_timer, &expirations, sizeof expirations);
    return 0;
}

static int start_waker(struct follower *follower)
{
    if (!descriptor_is_ours(follower->wake_timer))
        return descriptor_explain(-EBADF, &follower->failure);
    follower->waker = clone(await_timer, follower->waker_stack + sizeof follower->waker_stack,
                            CLONE_VM | CLONE_FILES | CLONE_FS, follower);
    return follower->waker < 0 ? FAIL_SYSTEM(&follower->failure, errno, "cannot start following")
                               : 0;
}

static void set_timer(const struct follower *follower, uint64_t time_ns)
{
    struct itimerspec time = {
        .it_value = {(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)}};
    timerfd_settime(descriptor_checked(follower->wake_timer), TFD_TIMER_ABSTIME, &time, NULL);
}

static void expire_timer(const struct follower *follower)
{
    pid_t waker = follower->waker;
    if (descriptor_is_ours(follower->wake_timer))
        set_timer(follower, 1);
    else if (waker > 0)
        kill(waker, SIGKILL);
}

/* False if the timer expired to end the following. */
static bool replace_waker(struct follower *follower)
{
    pid_t waker = atomic_exchange(&follower->waker, 0);
    TEMP_FAILURE_RETRY(waitpid(waker, NULL, __WALL));
    follower->expires_ns = 0;
    if (follower->has_competing_waiter)
        follower_look_at_tasks(follower);
    return !follower->is_asked_to_stop && !start_waker(follower);
}

/* Does what is due, and sets the timer for what is next. Setting it may undo another thread's
 * expire_timer, so the reasons for one are checked again afterwards. */
static void keep_time(struct follower *follower)
{
    follower_end_overdue_calls(follower);
    follower_open_due_logs(follower);
    for (;;) {
        bool are_all_stopped = follower->group_stopped_count == follower->tasks.count;
        uint64_t due_ns =
            clock_sooner(clock_sooner(follower->restart_due_ns, follower->logs_due_ns),
                         suspender_act(&follower->suspender, are_all_stopped));
        if (follower->has_competing_waiter)
            due_ns = clock_sooner(due_ns, clock_now_ns() + LOOK_FOR_TAKEN_NS);
        if (clock_sooner(follower->expires_ns, due_ns) == follower->expires_ns)
            return;
        set_timer(follower, follower->expires_ns = due_ns);
        if (follower->is_asked_to_stop)
            expire_timer(follower);
    }
}

/* False when there is no more to follow. Nothing is collected before it is handled, so a dead
 * task is still in /proc, and a signal still reaches its task if we die. */
static bool handle_next(struct follower *follower, int flags)
{
    siginfo_t change = {0};
    if (waitid(P_ALL, 0, &change, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | flags))
        return errno == EINTR;
    pid_t tid = change.si_pid;
    if (!tid)
        return false;
    if (tid == follower->waker)
        return replace_waker(follower);
    if (change.si_code == CLD_TRAPPED) {
        follower_handle_stop(follower, tid, change.si_status);
        return true;
    }
    follower_end_task(follower, tid);
    if (tid == follower->keep)
        return false;
    waitid(P_PID, tid, &change, WEXITED | __WALL);
    follower_adopt_unowned(follower);
    return true;
}

static void handle_pending(struct follower *follower)
{
    for (size_t left = 2 * follower->tasks.count; left && handle_next(follower, WNOHANG); left--)
        continue;
}

static int seize_all(struct follower *follower)
{
    follower->thread_id = gettid();
    TRY(start_waker(follower));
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
    suspender_start(&follower->suspender, follower->keep, follower->wake_timer);
    if (!result)
        keep_time(follower);
    sem_post(&follower->started);
    for (bool goes_on = !result; goes_on; goes_on = handle_next(follower, 0))
        keep_time(follower);
    suspender_stop(&follower->suspender);
    if (follower->waker > 0) {
        expire_timer(follower);
        TEMP_FAILURE_RETRY(waitpid(follower->waker, NULL, __WALL));
        follower->waker = 0;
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
    MAP_EACH (entry, &follower->tasks) {
        sleep_log_close(&TASK_OF(entry)->restart.sleeps);
        free(TASK_OF(entry));
    }
    map_free(&follower->tasks);
    map_free(&follower->unowned);
    array_free(&follower->observers);
    descriptor_close(&follower->wake_timer);
    free(follower);
}

DEFINE_GUARD(guard_follower, struct follower *, follower_free)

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
    follower->has_competing_waiter = interrupt_fd() < 0 && reaper_is_needed();
    follower->wake_timer = descriptor_claim(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    sem_init(&follower->started, 0, 0);
    for (size_t i = 0; i < observer_count; i++)
        if (!ARRAY_PUSH(&follower->observers, observers[i]))
            return FAIL_MEMORY(error);
    int code = follower->wake_timer < 0 ? -follower->wake_timer
                                        : signals_start_thread(&follower->thread, follow, follower);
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
    follower->is_asked_to_stop = true;
    expire_timer(follower);
    pthread_join(follower->thread, NULL);
    /* The join returns a moment before the kernel detaches the tasks. */
    while (!tgkill(getpid(), follower->thread_id, 0))
        sched_yield();
    int code = error_pass_on(error, &follower->failure);
    follower_free(follower);
    return code;
}
