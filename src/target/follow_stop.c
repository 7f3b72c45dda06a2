/* What the follower does at each stop of a task. */
#include "target/follower.h"

#include "base/scope.h"
#include "os/arch/resume.h"
#include "os/clock.h"
#include "os/proc/tasks.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    /* A program that starts a child in order to trace it does so within so many system calls. */
    CALLS_INSPECTED_AFTER_FORK = 100
};

/* Short-lived tasks are spared the cost of a log. An earlier call may time out so much too late. */
#define SLEEP_LOG_DELAY_NS (5 * NS_PER_MS)

#define TELL_OBSERVERS(follower, function, ...)                                                    \
    ARRAY_EACH (observer, &(follower)->observers) {                                                \
        tly_error *first = (follower)->failure.code ? NULL : &(follower)->failure;                 \
        if (observer->function && !(follower)->is_ending)                                          \
            observer->function(observer->context, __VA_ARGS__, first);                             \
    }

struct task *follower_find_task(const struct follower *follower, pid_t tid)
{
    const uint64_t *task = map_find(&follower->tasks, tid);
    return task ? (struct task *)(uintptr_t)*task : NULL;
}

int follower_begin_task(struct follower *follower, pid_t tid, pid_t pid, pid_t creator)
{
    struct task *task = malloc(sizeof *task);
    if (!task || !map_put(&follower->tasks, tid, (uintptr_t)task)) {
        free(task);
        return FAIL_MEMORY(&follower->failure);
    }
    const struct task *relative = follower_find_task(follower, creator ?: pid);
    *task = (struct task){.shown = {tid, pid, creator}, .restart = {tid, pid}};
    if (relative && relative != task)
        task->ptrace_use = relative->ptrace_use;
    else if (tid != follower->keep)
        task->ptrace_use = untraceable_use_of_ptrace(tid);
    TELL_OBSERVERS(follower, task_began, &task->shown);
    follower->logs_due_ns = follower->logs_due_ns ?: clock_now_ns() + SLEEP_LOG_DELAY_NS;
    return 0;
}

static void resume(struct task *task, int signal)
{
    pid_t tid = task->shown.tid;
    bool sees_calls =
        task->restart.stage || task->calls_to_inspect || task->ptrace_use == PTRACE_USE_AT_ANY_TIME;
    int request = task->is_group_stopped ? PTRACE_LISTEN : resume_request(tid);
    if (task->is_wanted)
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    task->restart.resumed_ns = clock_now_ns();
    ptrace(request == PTRACE_CONT && sees_calls ? PTRACE_SYSCALL : request, tid, NULL,
           (long)signal);
}

static void set_group_stopped(struct follower *follower, struct task *task, bool is_stopped)
{
    follower->group_stopped_count += is_stopped - EXCHANGE(task->is_group_stopped, is_stopped);
}

/* Returns the task that was held for this one, if it now waits for no other. */
static struct task *forget_task(struct follower *follower, struct task *task)
{
    ARRAY_EACH (observer, &follower->observers)
        if (observer->task_ended && !follower->is_ending)
            observer->task_ended(observer->context, &task->shown);
    map_remove(&follower->tasks, task->shown.tid);
    set_group_stopped(follower, task, false);
    sleep_log_close(&task->restart.sleeps);
    struct task *held = follower_find_task(follower, task->wanted_by);
    free(task);
    return held && held->awaited_count && !--held->awaited_count ? held : NULL;
}

static struct task *let_go(struct follower *follower, struct task *task, const char *omission)
{
    pid_t tid = task->shown.tid;
    task->shown.omission = omission;
    struct task *held = forget_task(follower, task);
    ptrace(PTRACE_DETACH, tid, NULL, NULL);
    return held;
}

/* Takes NULL too. */
static void hand_over_or_resume(struct follower *follower, struct task *task)
{
    while (task && task->is_wanted)
        task = let_go(follower, task,
                      "a thread or child was not followed after the program traced it with ptrace");
    if (task)
        resume(task, 0);
}

static void offer_log(struct task *task)
{
    if (EXCHANGE(task->was_offered_log, true))
        return;
    sleep_log_open(&task->restart.sleeps, task->shown.tid);
    task->restart.resumed_ns = clock_now_ns();
}

/* A process's creator gets SIGCHLD only when we have collected its end. */
static void expect_child_signal(struct follower *follower, const struct followed_task *ended)
{
    struct task *creator = follower_find_task(follower, ended->creator);
    if (!creator || ended->tid != ended->pid)
        return;
    offer_log(creator);
    restart_expect_signal(&creator->restart);
}

void follower_end_task(struct follower *follower, pid_t tid)
{
    struct task *task = follower_find_task(follower, tid);
    if (task && SYSTEM_CALL_LOSES_FIRST_ARGUMENT)
        expect_child_signal(follower, &task->shown);
    if (task)
        hand_over_or_resume(follower, forget_task(follower, task));
    map_remove(&follower->unowned, tid);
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

static bool is_group_stop(int stop_code)
{
    return stop_code >> 8 == PTRACE_EVENT_STOP && (stop_code & 0xff) != SIGTRAP;
}

/* As waitid would give it, or 0 if the task has not stopped for us. */
static int present_stop(pid_t tid)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info))
        return 0;
    bool is_of_ptrace = info.si_code > SI_KERNEL && (info.si_code & 0x7f) == info.si_signo;
    return is_of_ptrace ? info.si_code : info.si_signo;
}

/* As waitid. */
static int await_first_stop(const struct follower *follower, pid_t tid, siginfo_t *stop)
{
    for (int flags = WEXITED | WSTOPPED | __WALL | (follower->has_competing_waiter ? WNOHANG : 0);;
         usleep(50)) {
        int result = waitid(P_PID, tid, stop, flags);
        if (result || stop->si_pid)
            return result;
        *stop = (siginfo_t){.si_code = CLD_TRAPPED, .si_status = present_stop(tid)};
        if (stop->si_status)
            return 0;
    }
}

/* Returns the new task, still stopped, or NULL. */
static struct task *welcome(struct follower *follower, pid_t tid, pid_t creator, pid_t creator_pid)
{
    const uint64_t *early = map_find(&follower->unowned, tid);
    siginfo_t stop = {.si_code = CLD_TRAPPED, .si_status = early ? (int)*early : 0};
    if (!tid || follower_find_task(follower, tid) ||
        (!early && await_first_stop(follower, tid, &stop)) || stop.si_code != CLD_TRAPPED)
        return NULL;
    map_remove(&follower->unowned, tid);
    event_message(tid); /* returns once it is off its CPU */
    bool is_thread = !tgkill(creator_pid, tid, 0) || errno != ESRCH;
    if (follower_begin_task(follower, tid, is_thread ? creator_pid : tid, creator) < 0) {
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
        return NULL;
    }
    struct task *task = follower_find_task(follower, tid);
    set_group_stopped(follower, task, is_group_stop(stop.si_status));
    return task;
}

static void handle_clone(struct follower *follower, struct task *creator)
{
    const struct followed_task *shown = &creator->shown;
    struct task *task = welcome(follower, event_message(shown->tid), shown->tid, shown->pid);
    if (task && creator->ptrace_use && task->shown.pid != shown->pid)
        task->calls_to_inspect = creator->calls_to_inspect = CALLS_INSPECTED_AFTER_FORK;
    resume(creator, 0); /* first, as it would go on alone */
    hand_over_or_resume(follower, task);
}

/* A creator that is killed inside fork never announces its child, which must not wait for ever. */
void follower_adopt_unowned(struct follower *follower)
{
    for (const struct map_entry *entry; (entry = map_next(&follower->unowned, NULL));) {
        pid_t tid = (pid_t)entry->key;
        struct task_status status = {.pid = tid};
        task_read_status(tid, &status);
        pid_t creator = status.pid == tid ? status.parent : status.pid;
        hand_over_or_resume(follower, welcome(follower, tid, creator, creator));
        map_remove(&follower->unowned, tid);
    }
}

static void handle_exec(struct follower *follower, pid_t tid)
{
    /* The kernel refuses requests about a renumbered thread until this stop is collected. */
    collect_stop(tid);
    pid_t former_tid = event_message(tid);
    struct task *task = follower_find_task(follower, former_tid);
    if (!task) {
        ptrace(PTRACE_CONT, tid, NULL, NULL);
        return;
    }
    if (former_tid != tid) {
        follower_end_task(follower, tid);
        map_remove(&follower->tasks, former_tid);
        map_put(&follower->tasks, tid, (uintptr_t)task); /* there is room: one has just gone */
        task->shown.tid = task->restart.tid = tid;
    }
    TELL_OBSERVERS(follower, task_execed, &task->shown, former_tid);
    if (untraceable_repeat_exec(tid)) {
        hand_over_or_resume(
            follower, let_go(follower, task,
                             "a program that is setuid or has file capabilities was left out, "
                             "as only root can follow one"));
        return;
    }
    task->ptrace_use = untraceable_use_of_ptrace(tid);
    task->calls_to_inspect = 0;
    resume(task, 0);
}

/* A SIGCONT cancels the signals to stop that have not been taken yet. This one was left untaken
 * because we were stopped too, and its handler would now stop the program for good. */
static bool is_cancelled_stop(pid_t tid, int signal)
{
    return (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) &&
           task_signals_read(tid).pending & SIGNAL_BIT(SIGCONT);
}

static void handle_signal(struct follower *follower, struct task *task, int signal)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, task->shown.tid, NULL, &info)) {
        resume(task, signal);
        return;
    }
    bool is_swallowed = is_cancelled_stop(task->shown.tid, signal);
    ARRAY_EACH (observer, &follower->observers)
        if (observer->signal_arrived)
            is_swallowed |= observer->signal_arrived(observer->context, &task->shown, &info);
    if (!is_swallowed && task->shown.pid == follower->keep)
        suspender_note_signal(&follower->suspender, &info);
    restart_at_signal(&task->restart, is_swallowed ? 0 : signal);
    resume(task, is_swallowed ? 0 : signal);
}

/* A group stop, its end, a SIGCONT to a process that runs, or our own PTRACE_INTERRUPT. */
static void handle_event_stop(struct follower *follower, struct task *task, bool is_stopped)
{
    if (is_stopped || task->is_group_stopped)
        restart_leave_interrupted(&task->restart);
    else
        restart_at_signal(&task->restart, 0);
    set_group_stopped(follower, task, is_stopped);
    if (task->shown.pid == follower->keep)
        suspender_note_stop(&follower->suspender, is_stopped);
    /* A SIGSTOP on its way may be an observer's, which must not outlast the following. */
    if (task->is_wanted && !is_stopped &&
        task_signals_read(task->shown.tid).pending & SIGNAL_BIT(SIGSTOP)) {
        task->restart.resumed_ns = clock_now_ns();
        ptrace(resume_request(task->shown.tid), task->shown.tid, NULL, NULL);
    } else {
        hand_over_or_resume(follower, task);
    }
}

static void want_task(struct task *task, struct task *caller)
{
    struct task_status status;
    if (!task || task == caller || task->is_wanted ||
        task_read_status(task->shown.tid, &status) < 0 || status.is_dead)
        return;
    task->is_wanted = true;
    task->wanted_by = caller->shown.tid;
    caller->awaited_count++;
    ptrace(PTRACE_INTERRUPT, task->shown.tid, NULL, NULL);
}

static void look_for_tracing(struct follower *follower, struct task *caller, uint64_t number,
                             const uint64_t *arguments)
{
    if (number == SYS_ptrace && (arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE))
        want_task(follower_find_task(follower, (pid_t)arguments[1]), caller);
    caller->is_wanted |= number == SYS_ptrace && arguments[0] == PTRACE_TRACEME;
    /* LeakSanitizer hides from us the task that is to trace all threads of its process. */
    if (number != SYS_clone || !(arguments[0] & CLONE_UNTRACED))
        return;
    MAP_EACH (entry, &follower->tasks)
        if (TASK_OF(entry)->shown.pid == caller->shown.pid)
            want_task(TASK_OF(entry), caller);
    caller->is_wanted = true;
}

static void handle_system_call(struct follower *follower, struct task *task)
{
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->shown.tid, sizeof call, &call);
    struct restart *restart = &task->restart;
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) {
        restart_at_call_exit(restart, (long)call.exit.rval);
        task->calls_to_inspect -= task->calls_to_inspect > 0;
        resume(task, 0);
        return;
    }
    restart_at_call_entry(restart);
    if (restart->stage)
        follower->restart_due_ns = clock_sooner(follower->restart_due_ns, restart->deadline_ns);
    look_for_tracing(follower, task, call.entry.nr, call.entry.args);
    if (task->awaited_count)
        collect_stop(task->shown.tid);
    else
        hand_over_or_resume(follower, task);
}

void follower_handle_stop(struct follower *follower, pid_t tid, int stop_code)
{
    struct task *task = follower_find_task(follower, tid);
    int event = stop_code >> 8;
    if (task)
        task->shown.stops++;
    if (event == PTRACE_EVENT_EXEC) {
        handle_exec(follower, tid);
    } else if (!task) {
        collect_stop(tid);
        if (!map_put(&follower->unowned, tid, stop_code))
            ptrace(PTRACE_DETACH, tid, NULL, NULL);
    } else if (stop_code == SYSTEM_CALL_STOP) {
        handle_system_call(follower, task);
    } else if (!event) {
        handle_signal(follower, task, stop_code);
    } else if (event == PTRACE_EVENT_STOP) {
        handle_event_stop(follower, task, is_group_stop(stop_code));
    } else {
        handle_clone(follower, task);
    }
}

void follower_look_at_tasks(struct follower *follower)
{
    AUTO(array_free) id_list tids = {0};
    MAP_EACH (entry, &follower->tasks)
        if (!ARRAY_PUSH(&tids, (pid_t)entry->key))
            break;
    ARRAY_EACH (tid, &tids) {
        const struct task *task = follower_find_task(follower, *tid);
        int stop_code = task && !task->awaited_count ? present_stop(*tid) : 0;
        if (stop_code)
            follower_handle_stop(follower, *tid, stop_code);
    }
    /* Second, since a thread that an exec has renumbered looks as if it had gone. */
    ARRAY_EACH (tid, &tids)
        if (waitid(P_PID, *tid, &(siginfo_t){0},
                   WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD))
            follower_end_task(follower, *tid);
}

void follower_end_overdue_calls(struct follower *follower)
{
    uint64_t now = clock_now_ns();
    if (!follower->restart_due_ns || follower->restart_due_ns > now)
        return;
    follower->restart_due_ns = 0;
    MAP_EACH (entry, &follower->tasks) {
        const struct restart *restart = &TASK_OF(entry)->restart;
        if (restart->stage != RESTART_RUNNING || !restart->deadline_ns)
            continue;
        if (restart->deadline_ns <= now)
            ptrace(PTRACE_INTERRUPT, restart->tid, NULL, NULL);
        else
            follower->restart_due_ns = clock_sooner(follower->restart_due_ns, restart->deadline_ns);
    }
}

void follower_open_due_logs(struct follower *follower)
{
    if (!follower->logs_due_ns || follower->logs_due_ns > clock_now_ns())
        return;
    follower->logs_due_ns = 0;
    MAP_EACH (entry, &follower->tasks)
        offer_log(TASK_OF(entry));
}
