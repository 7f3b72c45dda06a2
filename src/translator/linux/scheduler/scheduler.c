#include "translator/linux/scheduler/scheduler.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/linux/scheduler/alarm.h"
#include "translator/linux/scheduler/calls.h"
#include "translator/linux/scheduler/futexes.h"
#include "translator/linux/scheduler/kernel_state.h"
#include "translator/linux/scheduler/placement.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/spins.h"
#include "translator/linux/signals.h"
#include "translator/linux/syscalls.h"

#include <linux/futex.h>
#include <linux/sched.h>

/* While the running thread is outside the scheduler, it has a lease on the turn: a number that is
 * used only once. Whoever sets `lease` back to 0 has the turn, be it that thread or the watcher. */
enum {
    LEASE_OF_CALL = 1, /* a bit: the thread is in a call that may block */
    LEASE_VACANT = 2,  /* it has exited */
    LEASE_STEP = 4,
};

enum {
    /* Nothing interrupts a poll, so the thread that polls looks for others' news this often. */
    NEWS_PERIOD_NS = 2000000,
    TIMER_SLACK_NS = 50000, /* by which the kernel, too, lets a sleep overrun */
    FIRST_CALL_PATIENCE_NS = 10000,
    STALL_PATIENCE_NS = 20000000,
    FAULT_PATIENCE_NS = 500000,
};

struct thread_queue waiting_threads;
static struct thread_queue ready_threads;
static struct census {
    size_t threads, ready, away, timed, polled;
    uint64_t earliest; /* no deadline comes before it */
    bool has_called;   /* since the descriptors were last polled */
} census;

static _Atomic uint64_t lease;
static uint64_t last_lease;
static struct thread *_Atomic lessee;
/* One of the threads that sleep here, if any do. It takes the turn from a thread that blocks. */
static struct thread *_Atomic watcher;
static _Atomic uint32_t has_news;   /* a futex; set after a thread's own */
static _Atomic uint32_t is_exiting; /* a futex, which the kernel clears */

static void ring(struct thread *thread)
{
    if (!thread)
        return;
    thread->turn.bell++;
    SYSTEM(futex, &thread->turn.bell, FUTEX_WAKE_PRIVATE, 1);
}

static void announce(struct thread *thread)
{
    thread->turn.has_news = true;
    has_news = true;
    SYSTEM(futex, &has_news, FUTEX_WAKE_PRIVATE, 1);
}

/* Queues */

static void make_ready(struct thread *thread)
{
    thread->turn.state = TURN_READY;
    TAILQ_INSERT_TAIL(&ready_threads, thread, turn.link);
    census.ready++;
}

void scheduler_wake(struct thread *waiter, enum wait_end end)
{
    struct wait *wait = TAKE(waiter->turn.wait);
    if (wait) {
        wait->end = end;
        census.timed -= wait->deadline != NO_DEADLINE;
        census.polled -= wait->polled_count;
    } else {
        census.away--;
    }
    TAILQ_REMOVE(&waiting_threads, waiter, turn.link);
    make_ready(waiter);
    spins_note_progress();
}

void scheduler_disturb(int tid)
{
    WAITING_EACH (waiter)
        if (waiter->turn.wait && (!tid || waiter->turn.tid == tid))
            scheduler_wake(waiter, WAIT_DISTURBED);
}

/* The kernel wakes a thread before the call that causes it returns. So once each thread that is
 * away either sleeps again or is back, what that call has done is known. */
static void settle_away_threads(long cause)
{
    WAITING_EACH (away) {
        if (away->turn.state != TURN_AWAY || !away->turn.state_file ||
            !calls_may_end(cause, away->turn.call))
            continue;
        for (uint64_t patience = FIRST_CALL_PATIENCE_NS;
             kernel_state_read(away->turn.state_file) != KERNEL_ASLEEP && !away->turn.has_news;
             patience = MIN(2 * patience, STALL_PATIENCE_NS))
            SYSTEM(futex, &away->turn.has_news, FUTEX_WAIT_PRIVATE, false,
                   &(struct timespec){.tv_nsec = patience});
        if (away->turn.has_news)
            scheduler_wake(away, WAIT_WOKEN);
    }
}

static bool collect_news(void)
{
    size_t were_ready = census.ready;
    if (has_news && atomic_exchange(&has_news, false))
        WAITING_EACH (waiter)
            if (waiter->turn.has_news)
                scheduler_wake(waiter, WAIT_DISTURBED);
    return census.ready > were_ready;
}

static void collect_timeouts(void)
{
    while (census.timed && census.earliest <= program_clock_now()) {
        struct thread *first = NULL;
        census.earliest = NO_DEADLINE;
        WAITING_EACH (waiter)
            if (waiter->turn.wait && waiter->turn.wait->deadline < census.earliest)
                census.earliest = (first = waiter)->turn.wait->deadline;
        if (first && census.earliest <= program_clock_now()) {
            program_clock_note_expiry();
            scheduler_wake(first, WAIT_TIMED_OUT);
        }
    }
    if (!alarm_is_due())
        return;
    alarm_expire();
    scheduler_disturb(0);
    SYSTEM(kill, SYSTEM(getpid, 0), SIGALRM);
    settle_away_threads(SYS_kill);
}

/* Sleeps in the kernel. If the thread listens, a signal ends that even if it comes just before. */
static long sleep_in(long number, const long arguments[6], bool listens)
{
    return listens && !call_rules[number] ? interruptible_call(number, arguments)
                                          : own_call(number, arguments);
}

/* Waits that long for any waiting thread's descriptors. */
static bool collect_polls(uint64_t patience, bool listens)
{
    static struct pollfd all[MAX_POLLED];
    struct pollfd *next = all;
    WAITING_EACH (waiter)
        for (size_t i = 0; waiter->turn.wait && i < waiter->turn.wait->polled_count; i++)
            *next++ = waiter->turn.wait->polled[i];
    struct timespec time = timespec_of(patience);
    long found = sleep_in(SYS_ppoll, (const long[6]){(long)all, next - all, (long)&time}, listens);
    bool is_refused = found == -EINVAL; /* the program has lowered its limit on descriptors */
    if (found <= 0 && !is_refused)
        return false;
    next = all;
    WAITING_EACH (waiter) {
        bool is_ready = false;
        for (size_t i = 0; waiter->turn.wait && i < waiter->turn.wait->polled_count; i++)
            is_ready |= next++->revents || is_refused;
        if (is_ready)
            scheduler_wake(waiter, WAIT_WOKEN);
    }
    return true;
}

/* With no thread ready, this really waits for the first deadline, since another process may need
 * that time. The clock then jumps to it. */
static void idle(struct thread *thread)
{
    uint64_t deadline = MIN(census.timed ? census.earliest : NO_DEADLINE, alarm_deadline());
    uint64_t length = program_clock_until(deadline);
    uint64_t began = real_time(), waited = 0;
    for (bool is_over = false; !is_over; waited = real_time() - began) {
        if (waited >= length) {
            program_clock_advance_to(deadline + TIMER_SLACK_NS);
            return;
        }
        if (thread->has_signal && thread->turn.state == TURN_WAITING)
            announce(thread);
        struct timespec time = timespec_of(length - waited);
        if (!census.polled)
            sleep_in(SYS_futex,
                     (const long[6]){(long)&has_news, FUTEX_WAIT_PRIVATE, 0, (long)&time},
                     !thread->has_signal);
        else if (!has_news)
            is_over = collect_polls(census.threads > 1 ? MIN(length - waited, NEWS_PERIOD_NS)
                                                       : length - waited,
                                    !thread->has_signal);
        is_over |= collect_news();
    }
    calls_note_outside_event(waited);
}

static struct thread *choose_next(struct thread *thread)
{
    bool is_from_outside = collect_news();
    if (census.polled && collect_polls(0, false))
        is_from_outside |= !census.has_called;
    census.has_called = false;
    if (is_from_outside)
        calls_note_outside_event(0);
    for (collect_timeouts(); !census.ready; collect_timeouts())
        idle(thread);
    struct thread *next = TAILQ_FIRST(&ready_threads);
    TAILQ_REMOVE(&ready_threads, next, turn.link);
    census.ready--;
    next->turn.state = TURN_RUNNING;
    return next;
}

/* Threads that block in the kernel */

static bool seize_turn(uint64_t seen)
{
    if (!atomic_compare_exchange_strong(&lease, &seen, 0))
        return false;
    if (seen == LEASE_VACANT) {
        while (is_exiting)
            SYSTEM(futex, &is_exiting, FUTEX_WAIT, true);
    } else {
        struct thread *blocked = lessee;
        blocked->turn.state = TURN_AWAY;
        TAILQ_INSERT_TAIL(&waiting_threads, blocked, turn.link);
        census.away++;
        has_news = true; /* it may be back already */
    }
    alarm_take_back();
    census.has_called = true;
    if (!(seen & LEASE_OF_CALL))
        futexes_wake_changed();
    if (census.away)
        settle_away_threads(seen & LEASE_OF_CALL ? lessee->turn.call : SYS_exit);
    return true;
}

struct watch {
    uint64_t lease, patience;
    struct stall stall;
};

/* True if the watcher has taken the turn. Otherwise it is to look again after `patience`. */
static bool watch_lessee(struct watch *watch)
{
    uint64_t seen = lease;
    bool is_new = EXCHANGE(watch->lease, seen) != seen;
    const struct thread *watched = lessee;
    if (seen & LEASE_OF_CALL) {
        watch->patience =
            is_new ? FIRST_CALL_PATIENCE_NS : MIN(2 * watch->patience, STALL_PATIENCE_NS);
        return kernel_state_read(watched->turn.state_file) == KERNEL_ASLEEP && seize_turn(seen);
    }
    watch->patience = mappings_may_block ? FAULT_PATIENCE_NS : STALL_PATIENCE_NS;
    if (is_new)
        watch->stall = (struct stall){0};
    return (seen == LEASE_VACANT ||
            (seen && !is_new && kernel_state_is_stalled(watched, &watch->stall))) &&
           seize_turn(seen);
}

static void appoint_watcher(void)
{
    watcher = NULL;
    struct thread *chosen = TAILQ_LAST(&ready_threads, thread_queue), *none = NULL;
    if (!chosen)
        TAILQ_FOREACH (chosen, &waiting_threads, turn.link)
            if (chosen->turn.state != TURN_AWAY || chosen->turn.has_news)
                break;
    if (atomic_compare_exchange_strong(&watcher, &none, chosen))
        ring(chosen);
}

/* Taking turns */

/* Returns with the turn, which the thread has been given or has seized. */
static void sleep_until_turn(struct thread *thread)
{
    struct turn *turn = &thread->turn;
    struct watch watch = {0};
    for (;;) {
        uint32_t bell = turn->bell;
        if (atomic_exchange(&turn->is_given, false))
            return;
        if (thread->has_signal && !turn->has_news)
            announce(thread);
        atomic_compare_exchange_strong(&watcher, &(struct thread *){NULL}, thread);
        bool watches = watcher == thread;
        if (watches && watch_lessee(&watch))
            return;
        struct timespec time = timespec_of(watch.patience);
        sleep_in(
            SYS_futex,
            (const long[6]){(long)&turn->bell, FUTEX_WAIT_PRIVATE, bell, watches ? (long)&time : 0},
            !turn->has_news);
    }
}

/* The thread has the turn, but passes it on until it is the one that should run. SIGSEGV may be
 * blocked, so nothing here touches the program's memory. */
static void schedule(struct thread *thread)
{
    while (thread->turn.state != TURN_RUNNING) {
        struct thread *next = choose_next(thread);
        placement_choose(next, next == thread);
        if (next == thread)
            break;
        if (watcher == next)
            watcher = thread;
        next->turn.is_given = true;
        ring(next);
        sleep_until_turn(thread);
    }
    thread->turn.has_news = false;
    if (!watcher || watcher == thread)
        appoint_watcher();
    preemption_begin_turn(thread);
    INSTRUMENTS_CALL(turn, thread, true);
}

static void give_up_turn(struct thread *thread, uint64_t blocked_own_signals)
{
    if (census.threads > 1) {
        INSTRUMENTS_CALL(catch_up, thread);
        INSTRUMENTS_CALL(turn, thread, false);
    }
    signals_begin_wait(thread, blocked_own_signals);
    schedule(thread);
    signals_end_wait(blocked_own_signals);
}

void scheduler_yield(struct thread *thread)
{
    make_ready(thread);
    give_up_turn(thread, 0);
}

enum wait_end scheduler_wait(struct thread *thread, struct wait *wait)
{
    if (thread->has_signal)
        return WAIT_DISTURBED;
    thread->turn.state = TURN_WAITING;
    thread->turn.wait = thread->turn.last_wait = wait;
    TAILQ_INSERT_TAIL(&waiting_threads, thread, turn.link);
    census.earliest = census.timed ? MIN(census.earliest, wait->deadline) : wait->deadline;
    census.timed += wait->deadline != NO_DEADLINE;
    census.polled += wait->polled_count;
    give_up_turn(thread, thread->blocked_own_signals | signals_ignored(thread));
    thread->turn.last_wait = NULL;
    return wait->end;
}

static bool mark_to_move(struct wait *wait, unsigned first, unsigned last)
{
    for (size_t i = 0; wait && i < wait->polled_count; i++)
        if ((unsigned)wait->polled[i].fd >= first && (unsigned)wait->polled[i].fd <= last)
            return wait->must_move = true;
    return false;
}

void scheduler_release_descriptors(struct thread *thread, unsigned first, unsigned last)
{
    bool has_any = false;
    struct thread *ready;
    TAILQ_FOREACH (ready, &ready_threads, turn.link)
        has_any |= mark_to_move(ready->turn.last_wait, first, last);
    WAITING_EACH (waiter)
        if (mark_to_move(waiter->turn.wait, first, last)) {
            has_any = true;
            scheduler_wake(waiter, WAIT_WOKEN);
        }
    if (has_any)
        scheduler_yield(thread);
    /* Closing one of ours later would close whatever the program has opened under its number. */
    WAITING_EACH (away) {
        unsigned file = away->turn.state_file;
        if (file && file >= first && file <= last)
            SYSTEM(close, EXCHANGE(away->turn.state_file, 0));
    }
}

static void take_lease(struct thread *thread, uint64_t kind)
{
    atomic_store_explicit(&lessee, thread, memory_order_relaxed);
    thread->turn.lease = (last_lease += LEASE_STEP) | kind;
    atomic_store_explicit(&lease, thread->turn.lease, memory_order_release);
}

void scheduler_leave(struct thread *thread)
{
    take_lease(thread, 0);
}

/* False if the thread had lost the turn, and has had to wait for it. */
static bool end_lease(struct thread *thread)
{
    if (atomic_compare_exchange_strong(&lease, &(uint64_t){thread->turn.lease}, 0))
        return true;
    announce(thread);
    SYSTEM(futex, &thread->turn.has_news, FUTEX_WAKE_PRIVATE, 1);
    sleep_until_turn(thread);
    preemption_charge(thread);
    schedule(thread);
    return false;
}

void scheduler_enter(struct thread *thread)
{
    end_lease(thread);
    preemption_charge(thread);
}

long scheduler_call_kernel(struct thread *thread, long number, long arguments[6], bool may_block)
{
    struct turn *turn = &thread->turn;
    turn->call = number;
    turn->state_file = may_block && census.threads > 1 ? kernel_state_open(turn->tid) : 0;
    uint64_t began = may_block && !turn->state_file ? real_time() : 0;
    if (number == SYS_execve || number == SYS_execveat)
        alarm_before_exec();
    else if (!watcher && number != SYS_rt_sigreturn)
        alarm_lend(may_block);
    take_lease(thread, turn->state_file ? LEASE_OF_CALL : 0);
    if (turn->state_file) {
        atomic_thread_fence(memory_order_seq_cst);
        ring(watcher);
    }
    long result = syscalls_forward(thread, number, arguments);
    bool has_kept_turn = end_lease(thread);
    uint64_t alarm_before = alarm_deadline();
    alarm_take_back();
    if (has_kept_turn && began && alarm_deadline() == alarm_before)
        calls_note_lone_wait(real_time() - began);
    if (turn->state_file)
        SYSTEM(close, EXCHANGE(turn->state_file, 0));
    census.has_called = true;
    if (census.away)
        settle_away_threads(number);
    return result;
}

/* Threads */

void scheduler_restart(struct thread *thread)
{
    /* The child of a fork may have caught the queues in the middle of a change. */
    TAILQ_INIT(&waiting_threads);
    TAILQ_INIT(&ready_threads);
    census = (struct census){.threads = 1};
    watcher = NULL;
    thread->turn.state = TURN_RUNNING;
    thread->turn.tid = thread->task->tid;
    scheduler_leave(thread);
}

/* Another process could be killed while it has the turn. */
void scheduler_expect_child(struct thread *parent, struct thread *child)
{
    uint64_t kind = child->clone_flags & (CLONE_THREAD | CLONE_VFORK);
    scheduler_enter(parent);
    if (kind == CLONE_THREAD)
        child->turn.state = TURN_READY;
    else if (kind != CLONE_VFORK)
        futexes_leave_to_kernel();
    scheduler_leave(parent);
}

void scheduler_add_thread(struct thread *parent, struct thread *child, int tid)
{
    scheduler_enter(parent);
    child->turn.tid = tid;
    if (++census.threads == 2)
        preemption_begin_turn(parent); /* so that the work before does not affect the order */
    make_ready(child);
    preemption_start();
    scheduler_leave(parent);
}

void scheduler_begin_thread(struct thread *thread)
{
    sleep_until_turn(thread);
    schedule(thread);
    scheduler_leave(thread);
}

/* The kernel is to clear our word in place of the program's. That comes after it has released the
 * thread's robust futexes, and is the last that it does to memory. */
void scheduler_end_thread(struct thread *thread)
{
    scheduler_enter(thread);
    if (!--census.threads)
        return;
    is_exiting = SYSTEM(set_tid_address, &is_exiting) > 0;
    futexes_clear_at_exit(thread->turn.cleared_at_exit);
    lease = LEASE_VACANT;
    ring(watcher);
}

struct thread *scheduler_find(struct thread *caller, int tid)
{
    struct thread *each;
    TAILQ_FOREACH (each, &waiting_threads, turn.link)
        if (each->turn.tid == tid)
            return each;
    TAILQ_FOREACH (each, &ready_threads, turn.link)
        if (each->turn.tid == tid)
            return each;
    return caller->turn.tid == tid ? caller : NULL;
}

size_t scheduler_thread_count(void)
{
    return census.threads;
}

size_t scheduler_ready_count(void)
{
    return census.ready;
}

size_t scheduler_polled_count(void)
{
    return census.polled;
}

bool scheduler_has_away(void)
{
    return census.away;
}

bool scheduler_expects_event(void)
{
    return census.timed || census.polled || census.away || alarm_deadline() != NO_DEADLINE;
}
