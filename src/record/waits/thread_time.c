#include "record/waits/thread_time.h"

#include "base/scope.h"
#include "os/clock.h"

enum {
    SHORTEST_CLASS_BITS = 13, /* 8 microseconds */
    NEAREST_CLASSES = 2,
    WORTH_WRITING_NS = NS_PER_MS, /* missed waits are merged up to this */
    /* Each CPU has its own timer for a thread, so its samples may come a few periods late. */
    LATE_PERIODS = 4
};

#define LONGEST_PIECE_NS (8 * NS_PER_SECOND)
#define LEAST_WAKEUP_SHARE 0.01

static void forget(struct thread_stack **stack)
{
    free(TAKE(*stack));
}

static void add_time(struct unwritten *time, struct unwritten more)
{
    *time = (struct unwritten){time->ns + more.ns, time->ns ? time->since : more.since, more.until};
}

/* Takes `ns` of the time, with as large a part of its span. */
static struct unwritten take_earliest(struct unwritten *time, uint64_t ns)
{
    ns = MIN(ns, time->ns);
    uint64_t span = ns ? (__uint128_t)(time->until - time->since) * ns / time->ns : 0;
    struct unwritten part = {ns, time->since, time->since + span};
    time->ns -= ns;
    time->since = part.until;
    return part;
}

static int write_time(struct thread_time *thread, const struct thread_stack *stack,
                      struct unwritten time, enum thread_state state, bool is_estimated)
{
    if (!time.ns)
        return 0;
    struct time_writer *writer = thread->writer;
    writer->ns_by_state[state] += time.ns;
    /* The sample is dated now, since a reader names it by the mappings of its date. */
    uint64_t now = MAX(thread->counted_ns, time.until);
    return thread_stack_write(
        writer->output, stack ?: &no_stack,
        &(struct sample_id){thread->pid, thread->tid, .time = now}, time.ns,
        (struct perfdata_wait){now - time.since, now - time.until, state, is_estimated});
}

static int write_blocked(struct thread_time *thread, const struct thread_stack *stack,
                         struct unwritten time, bool is_estimated)
{
    uint64_t delay = MIN((uint64_t)((double)time.ns * thread->wakeup_share),
                         (uint64_t)MAX(thread->wakeup_delay_ns, 0));
    delay = MIN(delay, time.ns);
    thread->wakeup_delay_ns -= (int64_t)delay;
    struct unwritten blocked = take_earliest(&time, time.ns - delay);
    TRY(write_time(thread, stack, blocked, THREAD_BLOCKED, is_estimated));
    return write_time(thread, stack, time, THREAD_RUNNABLE, is_estimated);
}

static int write_missed(struct thread_time *thread, struct length_class *class,
                        const struct thread_stack *example)
{
    return write_blocked(thread, example, EXCHANGE(class->missed, (struct unwritten){0}),
                         example != NULL);
}

static struct length_class *class_of(struct thread_time *thread, uint64_t length)
{
    int bits = 64 - __builtin_clzll(length | 1);
    return &thread->classes[MIN(MAX(bits - SHORTEST_CLASS_BITS, 0), LENGTH_CLASSES - 1)];
}

static bool was_seen_by(const struct thread_time *thread, uint64_t time)
{
    return thread->seen && thread->seen_until_ns <= time;
}

/* The kernel's frames at the switch go before the frames that were read later. */
static struct thread_stack *join(struct thread_stack *departure, const struct thread_stack *seen)
{
    size_t length = departure->length, in_kernel = 0;
    while (in_kernel < length && departure->chain[in_kernel] != (uint64_t)PERF_CONTEXT_USER)
        in_kernel++;
    departure->length = in_kernel;
    struct thread_stack *joined =
        thread_stack_make(departure, seen->chain, seen->length, seen->reason);
    departure->length = length;
    return joined;
}

static bool have_same_stack(const struct thread_stack *a, const struct thread_stack *b)
{
    return a->length == b->length && !memcmp(a->chain, b->chain, a->length * sizeof *a->chain);
}

/* A sample at a switch has no reason, so it takes that of a wait that was read with the same stack.
 */
static int write_departure(struct thread_time *thread, struct unwritten time)
{
    const struct length_class *own = class_of(thread, time.until - thread->began_ns);
    for (size_t i = 0; i <= LENGTH_CLASSES; i++) {
        const struct length_class *class = i ? &thread->classes[i - 1] : own;
        if (class->departure && have_same_stack(class->departure, thread->departure))
            return write_blocked(thread, class->example, time, false);
    }
    return write_blocked(thread, thread->departure, time, false);
}

static int end_blocked(struct thread_time *thread, struct unwritten time)
{
    struct length_class *class = class_of(thread, time.until - thread->began_ns);
    thread->blocked_since_read_ns += time.ns;
    if (was_seen_by(thread, time.until)) {
        forget(&class->example);
        class->example =
            thread->departure ? join(thread->departure, thread->seen) : TAKE(thread->seen);
        forget(&class->departure);
        class->departure = TAKE(thread->departure);
        TRY(write_missed(thread, class, class->example));
        return write_blocked(thread, class->example, time, false);
    }
    if (thread->departure)
        return write_departure(thread, time);
    add_time(&class->missed, time);
    return class->example && class->missed.ns >= WORTH_WRITING_NS
               ? write_missed(thread, class, class->example)
               : 0;
}

static int count_until(struct thread_time *thread, uint64_t now, enum thread_state state)
{
    now = MAX(now, thread->counted_ns);
    struct unwritten time = {now - thread->counted_ns, thread->counted_ns, now};
    thread->counted_ns = now;
    if (!time.ns)
        return 0;
    if (state == THREAD_BLOCKED)
        return end_blocked(thread, time);
    if (state == THREAD_RUNNABLE)
        thread->wakeup_delay_ns -= (int64_t)time.ns; /* it is in the scheduler's sum too */
    if (state == THREAD_RUNNABLE && thread->departure)
        return write_time(thread, thread->departure, time, state, false);
    if (state == THREAD_RUNNABLE || thread->writer->writes_running)
        add_time(state == THREAD_RUNNABLE ? &thread->preempted : &thread->running, time);
    return 0;
}

int thread_time_switch(struct thread_time *thread, uint64_t time, enum thread_state state)
{
    /* /proc calls a thread running if it is only ready to. */
    bool was_ready = thread->state == THREAD_RUNNING && state == THREAD_RUNNING;
    TRY(count_until(thread, time, was_ready ? THREAD_RUNNABLE : thread->state));
    if (time >= thread->seen_from_ns)
        forget(&thread->seen);
    if (state == THREAD_RUNNING)
        forget(&thread->departure);
    thread->state = state;
    thread->began_ns = thread->counted_ns;
    return 0;
}

static int write_all(struct thread_time *thread, const struct thread_stack *stack,
                     struct unwritten *time, enum thread_state state)
{
    return write_time(thread, stack, take_earliest(time, time->ns), state, false);
}

int thread_time_sample(struct thread_time *thread, uint64_t time, uint64_t period_ns,
                       const uint64_t *chain, size_t length)
{
    forget(&thread->sampled);
    if (!(thread->sampled = thread_stack_make(NULL, chain, length, "")))
        return FAIL_MEMORY(thread->writer->output->error);
    if (thread->state != THREAD_RUNNING) /* the record of its return was lost */
        TRY(thread_time_switch(thread, time, THREAD_RUNNING));
    TRY(count_until(thread, time, THREAD_RUNNING));
    /* It is preempted where it runs, so its samples show where that happens. */
    TRY(write_all(thread, thread->sampled, &thread->preempted, THREAD_RUNNABLE));
    struct unwritten *running = &thread->running;
    if (running->ns > (LATE_PERIODS + 1) * period_ns)
        TRY(write_time(thread, NULL, take_earliest(running, running->ns - 2 * period_ns),
                       THREAD_RUNNING, false));
    return write_time(thread, thread->sampled, take_earliest(running, period_ns), THREAD_RUNNING,
                      false);
}

void thread_time_read_run_delay(struct thread_time *thread, uint64_t time)
{
    uint64_t total = thread_run_delay_ns(thread->tid);
    thread->run_delay_read_ns = time;
    if (thread->run_delay_ns == UNKNOWN_RUN_DELAY) {
        thread->run_delay_ns = total;
        thread->wakeup_delay_ns = 0;
    }
    if (total <= thread->run_delay_ns)
        return;
    thread->wakeup_delay_ns += (int64_t)(total - EXCHANGE(thread->run_delay_ns, total));
    uint64_t ending = time - MIN(time, thread->counted_ns);
    /* The wait that is ending will be added, and belongs before this reading. */
    uint64_t blocked = EXCHANGE(thread->blocked_since_read_ns, -ending) + ending;
    double share = (double)thread->wakeup_delay_ns / (double)MAX(blocked, 1);
    thread->wakeup_share = share < LEAST_WAKEUP_SHARE ? 0 : MIN(share, 1);
}

int thread_time_checkpoint(struct thread_time *thread, uint64_t time)
{
    uint64_t written = thread->counted_ns - thread->began_ns;
    if (thread->state != THREAD_BLOCKED || !was_seen_by(thread, time) ||
        time < thread->counted_ns + MIN(MAX(written, NS_PER_SECOND), LONGEST_PIECE_NS))
        return 0;
    uint64_t since = EXCHANGE(thread->counted_ns, time);
    AUTO_FREE struct thread_stack *joined =
        thread->departure ? join(thread->departure, thread->seen) : NULL;
    return write_time(thread, joined ?: thread->seen, (struct unwritten){time - since, since, time},
                      THREAD_BLOCKED, false);
}

static const struct thread_stack *nearest_example(const struct thread_time *thread, size_t class,
                                                  size_t most_longer)
{
    for (size_t distance = 0; distance <= most_longer; distance++) {
        if (class + distance < LENGTH_CLASSES && thread->classes[class + distance].example)
            return thread->classes[class + distance].example;
        if (distance <= MIN(class, NEAREST_CLASSES) && thread->classes[class - distance].example)
            return thread->classes[class - distance].example;
    }
    return NULL;
}

int thread_time_flush(struct thread_time *thread, uint64_t time)
{
    if (thread->state == THREAD_BLOCKED) /* it has not been woken */
        thread->wakeup_share = 0;
    TRY(count_until(thread, time, thread->state));
    /* A wait that is cut short may be of any greater length. */
    size_t last_class =
        thread->state == THREAD_BLOCKED
            ? (size_t)(class_of(thread, thread->counted_ns - thread->began_ns) - thread->classes)
            : LENGTH_CLASSES;
    for (size_t i = 0; i < LENGTH_CLASSES; i++) {
        size_t distance = i == last_class ? LENGTH_CLASSES : NEAREST_CLASSES;
        TRY(write_missed(thread, &thread->classes[i], nearest_example(thread, i, distance)));
    }
    TRY(write_all(thread, thread->sampled, &thread->preempted, THREAD_RUNNABLE));
    TRY(write_all(thread, NULL, &thread->running, THREAD_RUNNING));
    thread_time_free(thread);
    return 0;
}

bool thread_time_has_example(struct thread_time *thread, uint64_t length)
{
    for (size_t i = class_of(thread, length) - thread->classes; i < LENGTH_CLASSES; i++)
        if (thread->classes[i].example)
            return true;
    return false;
}

void thread_time_free(struct thread_time *thread)
{
    forget(&thread->seen);
    forget(&thread->departure);
    forget(&thread->sampled);
    for (size_t i = 0; i < LENGTH_CLASSES; i++) {
        forget(&thread->classes[i].example);
        forget(&thread->classes[i].departure);
    }
}
