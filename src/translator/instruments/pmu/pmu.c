/* A PMU for programs that open counters themselves. This instrument takes their system calls, and
 * follows their tasks. docs/exact-internals.md describes the whole. */
#include "translator/core/instrument.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/mapping.h"
#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/relay.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/instruments/pmu/task_state.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>

/* The exec has taken the process's mappings, and perhaps its descriptors. */
static void release_after_exec(uint64_t process)
{
    bool had_any = false;
    EVENTS_EACH (event) {
        if (event->ring.slab && event->ring.mapper == process)
            ring_free(event);
        event->is_closed |= event->is_kernels && event->opener == process;
        had_any |= event->opener == process;
    }
    if (had_any)
        events_sweep();
}

static bool start(void)
{
    if (!arena->pmu.offered_counts)
        return false;
    struct arena_task *task = thread_current()->task;
    HOLD_PMU_LOCK;
    task->pmu.is_ready = true;
    if (!instruments.caller || !arena->pmu.slab)
        return true;
    counters_move(instruments.caller, task);
    release_after_exec(process_of(instruments.caller));
    counters_pass_exec(task);
    needs_adopt(task);
    return true;
}

static long read_into_first(uint64_t serial, const long arguments[6])
{
    struct iovec first;
    return (int)arguments[2] < 1 || copy_checked(&first, (void *)arguments[1], sizeof first)
               ? CALL_IS_KERNELS
               : pmu_read(serial, first.iov_base, first.iov_len);
}

static long answer(struct thread *thread, long number, const long arguments[6])
{
    long result;
    if (number == SYS_perf_event_open)
        return pmu_open(thread, arguments);
    if (!arena->pmu.slab)
        return CALL_IS_KERNELS;
    if (descriptors_call(thread, number, arguments, &result))
        return result;
    uint64_t serial;
#define ON_EVENT(fd, call) ((serial = descriptor_serial(thread, fd)) ? (call) : CALL_IS_KERNELS)
    switch (number) {
    case SYS_read:
        return ON_EVENT(arguments[0], pmu_read(serial, (void *)arguments[1], arguments[2]));
    case SYS_readv:
        return ON_EVENT(arguments[0], read_into_first(serial, arguments));
    case SYS_ioctl:
        return ON_EVENT(arguments[0], pmu_ioctl(thread, serial, arguments));
    case SYS_fcntl:
        return ON_EVENT(arguments[0], pmu_fcntl(thread, serial, arguments));
    case SYS_mmap:
        return ON_EVENT(arguments[3] & MAP_ANONYMOUS ? -1 : arguments[4],
                        pmu_mmap(thread, serial, arguments));
    case SYS_epoll_ctl:
        return ON_EVENT(arguments[2], pmu_epoll_ctl(thread, serial, arguments));
    default:
        return pmu_wait(thread, number, arguments);
    }
}

/* The other threads will get no chance to end their own counters. */
static void end_other_threads(const struct arena_task *own)
{
    HOLD_PMU_LOCK;
    for (uint32_t number = own->first_of_process; number <= MIN(arena->last_task, MAX_TASKS - 1);
         number++)
        if (arena->tasks[number].first_of_process == own->first_of_process &&
            &arena->tasks[number] != own)
            counters_end_task(&arena->tasks[number]);
}

static bool take_system_call(struct thread *thread, long number, const long arguments[6],
                             long *result)
{
    if (number == SYS_exit_group && arena->pmu.slab && threads_count() > 1 && !thread->has_signal)
        end_other_threads(thread->task);
    *result = answer(thread, number, arguments);
    needs_meet_added(thread);
    return *result != CALL_IS_KERNELS;
}

static void follow_affinity(pid_t tid)
{
    struct arena_task *task;
    HOLD_PMU_LOCK;
    if (task_find(tid, &task))
        return;
    task_locate(task);
    counters_update_task(task);
}

static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    if (!arena->pmu.slab)
        return;
    int option = arguments[0];
    thread->task->pmu.read_ns = 0; /* it may have slept */
    if (number == SYS_sched_setaffinity && !result)
        follow_affinity(arguments[0]);
    if (number == SYS_prctl && !result &&
        (option == PR_TASK_PERF_EVENTS_ENABLE || option == PR_TASK_PERF_EVENTS_DISABLE))
        pmu_switch_opened(thread, option == PR_TASK_PERF_EVENTS_ENABLE);
    if ((number == SYS_wait4 && result > 0) || (number == SYS_waitid && !result)) {
        siginfo_t child = {.si_pid = result};
        if (number == SYS_waitid && arguments[2])
            copy_checked(&child, (void *)arguments[2], sizeof child);
        HOLD_PMU_LOCK;
        events_sweep_after(child.si_pid);
    }
    relays_run();
    needs_meet(thread, thread->task);
    needs_meet_added(thread);
}

/* A register's number is one less than its counter's. Programs also know the fixed ones. Each
 * goes to the oldest event that is counting, so that opening another does not make it jump. */
static const struct counter *counter_in(const struct arena_task *task, uint32_t number)
{
    if (number < pmu_slab()->last_counter) {
        const struct counter *counter = counter_at(number + 1);
        return event_at(counter->event)->is_kernels ? NULL : counter;
    }
    struct event_code code = event_code_of_fixed_counter(number);
    HOLD_PMU_LOCK;
    const struct counter *found = NULL;
    TASK_COUNTERS_EACH (counter, task) {
        struct event_code own = event_at(counter->event)->code;
        if (code.added && !own.is_clock &&
            (event_code_counts(own) & ~AMOUNT_BIT(KERNEL_CYCLES)) == code.added &&
            (!found || counter_is_counting(counter)))
            found = counter;
    }
    return found;
}

/* This needs no lock, since the program checks the user page's. */
static bool read_counter(struct thread *thread, uint32_t number, uint64_t *value)
{
    const struct counter *counter = arena->pmu.slab ? counter_in(thread->task, number) : NULL;
    if (!counter)
        return false;
    const struct event *event = event_at(counter->event);
    event_note_use(event);
    if (event_code_is_simulated(event->code))
        INSTRUMENTS_CALL(catch_up, thread);
    *value = counter_peek(counter);
    return true;
}

/* After this, nobody sends the thread a prompt. */
static bool follows_exec(struct thread *thread, const char *path)
{
    (void)thread, (void)path;
    HOLD_PMU_LOCK;
    return true;
}

static void task_created(struct thread *thread, struct arena_task *child, bool is_thread)
{
    HOLD_PMU_LOCK;
    child->pmu.is_ready = true;
    counters_inherit(thread->task, child, is_thread);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)thread;
    if (origin != ORIGIN_FORK)
        return;
    pmu_forget_mappings();
    relays_forget();
}

/* From here on, whoever looks for the thread must find its next task. */
static void task_replaced(struct thread *thread, struct arena_task *next)
{
    if (arena->pmu.slab)
        INSTRUMENTS_CALL(catch_up, thread);
    HOLD_PMU_LOCK;
    next->pid = thread->task->pid;
    next->tid = thread->task->tid;
    next->pid_namespace = thread->task->pid_namespace;
    counters_move(thread->task, next);
}

static bool task_closing(struct arena_task *task)
{
    HOLD_PMU_LOCK;
    counters_end_task(task);
    return true;
}

const struct instrument pmu = {
    start,
    .system_call = take_system_call,
    .system_call_made = system_call_made,
    .read_counter = read_counter,
    .unmapped = pmu_unmapped,
    .prompted = needs_take_prompt,
    .follows_exec = follows_exec,
    .task_created = task_created,
    .thread_started = thread_started,
    .task_replaced = task_replaced,
    .task_closing = task_closing,
};
