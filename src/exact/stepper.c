#include "exact/stepper.h"

#include "base/array.h"
#include "base/scope.h"
#include "os/arch/stepping.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80
};

struct stepped_task {
    pid_t tid;
    struct upcoming upcoming;
    struct reservation reservation;
    int signal; /* to pass on */
    bool is_in_call, blocks_trap;
    bool is_ready; /* stopped, and waiting to be stepped */
};

/* Tasks are stepped round-robin. Only a system call, which may block, runs during another's step.
 */
struct stepper {
    struct launch launch;
    ARRAY(struct stepped_task) tasks;
    size_t cursor;
    pid_t stepping; /* or 0 */
    bool has_started, has_met_32_bits;
    uint64_t instructions;
};

static void stepper_close(struct stepper *stepper)
{
    ARRAY_EACH (task, &stepper->tasks)
        kill(task->tid, SIGKILL);
    array_free(&stepper->tasks);
    launch_reap(&stepper->launch);
}

static struct stepped_task *find_task(struct stepper *stepper, pid_t tid)
{
    ARRAY_EACH (task, &stepper->tasks)
        if (task->tid == tid)
            return task;
    return NULL;
}

static void look_ahead(struct stepper *stepper, struct stepped_task *task)
{
    for (;; stepper->instructions++) {
        errno = 0;
        if (!stepping_prepare(task->tid, &task->reservation, &task->upcoming)) {
            task->upcoming = (struct upcoming){0};
            stepper->has_met_32_bits |= !errno;
        }
        if (!task->upcoming.was_emulated)
            return;
    }
}

/* A step that gets nowhere was one round of a `rep`, the kernel's own restart of a system call for
 * a signal that only a tracer sees, or the end of the first exec. */
static void finish_step(struct stepper *stepper, struct stepped_task *task)
{
    struct upcoming done = task->upcoming;
    look_ahead(stepper, task);
    if (done.may_branch_to_itself || task->upcoming.address != done.address ||
        task->upcoming.stack_pointer != done.stack_pointer)
        stepper->instructions += 1 + done.hides_next;
}

/* A step unblocks SIGTRAP, and resets its handler if it was blocked. So it is blocked only during
 * system calls, where the program can see that, and those are not stepped but run to their end.
 * Returns whether it was blocked. */
static bool set_trap_blocked(const struct stepped_task *task, bool is_blocked)
{
    uint64_t mask = 0, trap = 1U << (SIGTRAP - 1);
    ptrace(PTRACE_GETSIGMASK, task->tid, sizeof mask, &mask);
    bool was_blocked = mask & trap;
    mask ^= trap;
    if (was_blocked != is_blocked)
        ptrace(PTRACE_SETSIGMASK, task->tid, sizeof mask, &mask);
    return was_blocked;
}

static void take_system_call_stop(struct stepper *stepper, struct stepped_task *task)
{
    task->is_in_call = !task->is_in_call;
    if (task->is_in_call) {
        set_trap_blocked(task, task->blocks_trap);
    } else {
        task->blocks_trap = set_trap_blocked(task, false);
        finish_step(stepper, task);
    }
}

static void take_trap(struct stepper *stepper, struct stepped_task *task)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info);
    if (stepping_is_step(&info)) {
        finish_step(stepper, task);
    } else if (info.si_code == SIGTRAP) { /* a handler is about to start */
        task->blocks_trap |= set_trap_blocked(task, false);
        look_ahead(stepper, task);
    } else {
        task->signal = SIGTRAP;
        stepper->instructions += info.si_code == SI_KERNEL; /* x86's int3, which retires */
    }
}

static void forget_task(struct stepper *stepper, struct stepped_task *task)
{
    /* A call that it never came back from has retired all the same. */
    stepper->instructions += task->is_in_call;
    *task = stepper->tasks.items[--stepper->tasks.count];
}

static void take_exec(struct stepper *stepper, struct stepped_task *task)
{
    unsigned long former_tid = 0;
    ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &former_tid);
    struct stepped_task *caller = find_task(stepper, former_tid);
    if (!EXCHANGE(stepper->has_started, true)) {
        task->is_in_call = true;
        look_ahead(stepper, task);
        task->upcoming.may_branch_to_itself = false;
    } else if (caller && caller != task) { /* it takes the place of the first thread */
        caller->tid = task->tid;
        caller->is_ready = true;
        forget_task(stepper, task);
    }
}

static void take_stop(struct stepper *stepper, struct stepped_task *task, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    task->is_ready = true;
    task->signal = 0;
    if (event == PTRACE_EVENT_EXEC) {
        take_exec(stepper, task);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        task->is_ready = false;
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
    } else if (signal == SYSTEM_CALL_STOP) {
        take_system_call_stop(stepper, task);
    } else if (!event && signal == SIGTRAP) {
        take_trap(stepper, task);
    } else if (!event) {
        task->signal = signal;
    }
}

static int take_report(struct stepper *stepper, pid_t tid, int status, tly_error *error)
{
    if (tid == stepper->stepping)
        stepper->stepping = 0;
    struct stepped_task *task = find_task(stepper, tid);
    if (!WIFSTOPPED(status)) {
        if (task)
            forget_task(stepper, task);
        if (tid == stepper->launch.pid) {
            stepper->launch.wait_status = status;
            stepper->launch.is_reaped = true;
        }
        return 0;
    }
    if (!task) {
        if (!ARRAY_PUSH(&stepper->tasks, (struct stepped_task){tid}))
            return FAIL_MEMORY(error);
        task = ARRAY_LAST(&stepper->tasks);
        if (stepper->has_started) {
            task->blocks_trap = set_trap_blocked(task, false);
            look_ahead(stepper, task);
        }
    }
    take_stop(stepper, task, status);
    return stepper->has_met_32_bits ? FAIL(error, ENOTSUP, "32-bit programs can't be stepped") : 0;
}

static void step_round_robin(struct stepper *stepper)
{
    for (size_t left = stepper->tasks.count; left && !stepper->stepping; left--) {
        struct stepped_task *task = &stepper->tasks.items[++stepper->cursor % stepper->tasks.count];
        if (!EXCHANGE(task->is_ready, false))
            continue;
        bool calls = task->is_in_call || (task->upcoming.is_system_call && !task->signal);
        int request = calls ? PTRACE_SYSCALL : PTRACE_SINGLESTEP;
        ptrace(stepper->has_started ? request : PTRACE_CONT, task->tid, NULL, (long)task->signal);
        /* After a signal, it may be a restarted call that runs. */
        if (!calls && !task->signal)
            stepper->stepping = task->tid;
    }
}

static int step_to_end(struct stepper *stepper, tly_error *error)
{
    for (;;) {
        int status;
        pid_t tid = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
        if (tid < 0)
            return errno == ECHILD ? 0 : FAIL_SYSTEM(error, errno, "cannot wait for the command");
        TRY(take_report(stepper, tid, status, error));
        step_round_robin(stepper);
    }
}

int stepper_run(char *const *argv, const struct launch_options *options, uint64_t *instructions,
                int *exit_status, tly_error *error)
{
    AUTO(stepper_close) struct stepper stepper = {0};
    TRY(launch_start(&stepper.launch, argv, options, error));
    long events = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                  PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, stepper.launch.pid, NULL, events))
        return FAIL_SYSTEM(error, errno, "cannot step %s with ptrace", argv[0]);
    int code = launch_release(&stepper.launch, argv[0], error);
    if (!code)
        code = step_to_end(&stepper, error);
    *instructions = stepper.instructions;
    *exit_status = launch_exit_status(&stepper.launch);
    return code;
}
