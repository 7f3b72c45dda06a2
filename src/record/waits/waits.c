#include "record/waits/waits.h"

#include "base/random.h"
#include "base/scope.h"
#include "os/clock.h"
#include "record/stats.h"
#include "sample/dropped.h"

enum {
    MEAN_LOOK_INTERVAL_NS = 5 * NS_PER_MS,
    BUSY_INTERVAL_FACTOR = 5,
    /* Whatever the cost, a wait is read if it is very long, or long and the first of its kind. */
    LONG_WAIT_NS = 250 * NS_PER_MS,
    VERY_LONG_WAIT_NS = 2 * NS_PER_SECOND,
    /* Reading stacks takes at most one part in so many of a core, after a burst. */
    STACKS_SHARE = 128,
    BURST_NS = NS_PER_SECOND,
    /* More than this went on reading a file's tables once, or on waiting for a CPU. */
    DEAREST_READ_NS = 200 * NS_PER_US,
    RUN_DELAY_INTERVAL_NS = 20 * NS_PER_MS, /* for each thread */
    RUN_DELAY_PRICE_NS = 8 * NS_PER_MS      /* and on average for all */
};

/* A token bucket: each piece of work moves `paid_ns` on by its price. */
static bool can_afford(uint64_t paid_ns, uint64_t now)
{
    return paid_ns < now + BURST_NS;
}

static void pay(uint64_t *paid_ns, uint64_t now, uint64_t price_ns)
{
    *paid_ns = MAX(*paid_ns, now) + price_ns;
}

static int fail_for_memory(const struct waits *waits)
{
    return FAIL_MEMORY(waits->writer.output->error);
}

/* Threads */

static struct thread_time *thread_in(const struct map_entry *entry)
{
    return (struct thread_time *)(uintptr_t)entry->value;
}

static struct thread_time *find_thread(const struct waits *waits, uint32_t tid)
{
    const uint64_t *known = map_find(&waits->threads, tid);
    return known ? (struct thread_time *)(uintptr_t)*known : NULL;
}

/* NULL if memory ran out. */
static struct thread_time *add_thread(struct waits *waits, uint32_t pid, uint32_t tid,
                                      uint64_t time, enum thread_state state)
{
    AUTO_FREE struct thread_time *thread = malloc(sizeof *thread);
    if (!thread || !map_put(&waits->threads, tid, (uintptr_t)thread))
        return NULL;
    time = MAX(time, waits->start_ns);
    *thread = (struct thread_time){&waits->writer, (pid_t)pid, (pid_t)tid, state, time, time};
    return TAKE(thread);
}

static void drop_candidate(struct waits *waits, struct thread_time *thread)
{
    if (!thread->candidate)
        return;
    struct thread_time *last = waits->candidates.items[--waits->candidates.count];
    waits->candidates.items[thread->candidate - 1] = last;
    last->candidate = thread->candidate;
    thread->candidate = 0;
}

static int end_thread(struct waits *waits, uint32_t tid, uint64_t time)
{
    AUTO_FREE struct thread_time *thread = find_thread(waits, tid);
    if (!thread)
        return 0;
    drop_candidate(waits, thread);
    map_remove(&waits->threads, tid);
    int code = thread_time_flush(thread, time);
    thread_time_free(thread);
    return code;
}

/* Returns what blocked_thread_read did, unless it fails itself with -ENOMEM. */
static int read_thread(struct waits *waits, struct thread_time *thread)
{
    uint64_t from = clock_now_ns();
    struct blocked_thread blocked;
    AUTO_CLOSE int fd = -1;
    int code = blocked_thread_read(thread->tid, &fd, &blocked);
    if (!code) {
        blocked.is_stopped = thread_is_stopped(&waits->stops, thread->pid, thread->tid, &blocked);
        struct sample_id origin = {thread->pid, thread->tid, .time = from};
        if (thread_stack_read(&waits->reader, &origin, &blocked, &thread->seen) < 0)
            return fail_for_memory(waits);
        thread->seen_from_ns = from;
        thread->seen_until_ns = clock_now_ns();
        TRY(embedded_names_keep(waits->names, thread->pid, thread->seen->chain,
                                thread->seen->length));
    }
    if (code == -EPERM && !waits->refused) {
        waits->refused = thread->tid;
        waits->refusal = blocked_thread_refusal(thread->tid);
    }
    uint64_t cost = clock_now_ns() - from;
    pay(&waits->stacks_paid_ns, from, MIN(cost, DEAREST_READ_NS) * STACKS_SHARE);
    return code;
}

static int read_if_unseen(struct waits *waits, struct thread_time *thread)
{
    drop_candidate(waits, thread);
    return !thread->seen && read_thread(waits, thread) == -ENOMEM ? -ENOMEM : 0;
}

static void read_run_delay(struct waits *waits, struct thread_time *thread, uint64_t time)
{
    if (time > thread->run_delay_read_ns + RUN_DELAY_INTERVAL_NS &&
        can_afford(waits->run_delays_paid_ns, time)) {
        pay(&waits->run_delays_paid_ns, time, RUN_DELAY_PRICE_NS);
        thread_time_read_run_delay(thread, time);
    }
}

/* A thread that never wakes leaves no record, so all are read at the start. */
static int add_existing(struct waits *waits, uint32_t pid, uint32_t tid)
{
    struct thread_time *thread = add_thread(waits, pid, tid, 0, THREAD_BLOCKED);
    if (!thread)
        return fail_for_memory(waits);
    thread->run_delay_ns = UNKNOWN_RUN_DELAY;
    read_run_delay(waits, thread, waits->start_ns);
    int code = read_thread(waits, thread);
    if (code == -EBUSY || (code == -EPERM && thread_state_letter(thread->tid) == 'R'))
        thread->state = THREAD_RUNNING;
    return code == -ENOMEM ? code : code == -ESRCH ? end_thread(waits, tid, 0) : 0;
}

int waits_start(struct waits *waits, const struct processes *processes, uint64_t start_ns)
{
    waits->random = waits->next_look_ns = waits->start_ns = start_ns;
    const struct target *target = waits->target;
    if (target->spec->kind == TARGET_COMMAND) /* it begins with the record of its exec */
        return 0;
    MAP_EACH (thread, &processes->threads) /* kernel threads have no mappings */
        if (target_has_thread(target, (pid_t)thread->key) &&
            spaces_of(&processes->spaces, (int32_t)thread->value))
            TRY(add_existing(waits, thread->value, thread->key));
    waits->stacks_paid_ns = waits->run_delays_paid_ns = 0;
    return 0;
}

/* Records */

static int take_switch(struct waits *waits, const struct sample_id *origin, uint16_t misc)
{
    enum thread_state state = !(misc & PERF_RECORD_MISC_SWITCH_OUT)        ? THREAD_RUNNING
                              : misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_RUNNABLE
                                                                           : THREAD_BLOCKED;
    struct thread_time *thread = find_thread(waits, origin->tid);
    if (!thread) {
        /* On whole CPUs, a thread switches out once more after the record of its exit. */
        if (state != THREAD_RUNNING || !task_is_alive((pid_t)origin->tid))
            return 0;
        if (!(thread = add_thread(waits, origin->pid, origin->tid, origin->time, state)))
            return fail_for_memory(waits);
        thread->run_delay_ns = thread_run_delay_ns(thread->tid);
    }
    if (thread->state == THREAD_BLOCKED)
        read_run_delay(waits, thread, origin->time);
    if (state == THREAD_BLOCKED && !thread->candidate) {
        if (!ARRAY_PUSH(&waits->candidates, thread))
            return fail_for_memory(waits);
        thread->candidate = waits->candidates.count;
    }
    return thread_time_switch(thread, origin->time, state);
}

/* The stacks that it has are those of the old program. If it was not the first thread, it has taken
 * that one's ID, and no record ends its own. */
static int take_exec(struct waits *waits, const struct sample_id *origin)
{
    struct thread_time *thread = find_thread(waits, origin->tid);
    if (thread)
        return thread_time_flush(thread, origin->time);
    MAP_EACH (entry, &waits->threads) {
        if (thread_in(entry)->pid == (pid_t)origin->pid &&
            thread_in(entry)->state == THREAD_RUNNING) {
            TRY(end_thread(waits, entry->key, origin->time));
            break;
        }
    }
    if (!(thread = add_thread(waits, origin->pid, origin->tid, origin->time, THREAD_RUNNING)))
        return fail_for_memory(waits);
    thread->run_delay_ns = thread_run_delay_ns(thread->tid);
    return 0;
}

static int take_fork_or_exit(struct waits *waits, struct task_step step, uint64_t time)
{
    TRY(end_thread(waits, step.tid, time));
    /* On some CPUs or in a cgroup, a new thread may never be seen again. */
    bool is_followed = waits->target->ids.count || target_has_thread(waits->target, step.tid);
    return step.kind == STEP_EXIT || !is_followed ||
                   add_thread(waits, step.pid, step.tid, time, THREAD_RUNNABLE)
               ? 0
               : fail_for_memory(waits);
}

static bool is_followed(const struct waits *waits, const struct sample_id *origin)
{
    return (int32_t)origin->tid > 0 && (!waits->end_ns || origin->time < waits->end_ns);
}

int waits_take_record(struct waits *waits, const struct perf_event_attr *attr,
                      const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    struct sample_id origin;
    if (!sample_id_decode(attr, &body, &origin) || !is_followed(waits, &origin))
        return 0;
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return take_switch(waits, &origin, record->misc);
    case PERF_RECORD_COMM:
        return record->misc & PERF_RECORD_MISC_COMM_EXEC ? take_exec(waits, &origin) : 0;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return take_fork_or_exit(waits, task_step_of(record), origin.time);
    default:
        return 0;
    }
}

int waits_take_sample(struct waits *waits, const struct perf_event_attr *attr,
                      const struct sample *sample, const uint64_t *chain, size_t length)
{
    struct thread_time *thread = find_thread(waits, sample->origin.tid);
    if (!thread || !is_followed(waits, &sample->origin))
        return 0;
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES) {
        free(EXCHANGE(thread->departure, thread_stack_make(NULL, chain, length, "")));
        return thread->departure ? 0 : fail_for_memory(waits);
    }
    /* Tracepoints and the like may fire as the thread switches. */
    if (attr->type == PERF_TYPE_TRACEPOINT || thread->departure)
        return 0;
    return thread_time_sample(thread, sample->origin.time, sample->period, chain, length);
}

/* Reading */

static bool must_read(struct thread_time *thread, uint64_t now)
{
    uint64_t length = now - MIN(now, thread->began_ns);
    return thread->state == THREAD_BLOCKED && thread->candidate &&
           (length > VERY_LONG_WAIT_NS || !thread_time_has_example(thread, length));
}

static int sweep_long_waits(struct waits *waits, uint64_t drained_ns)
{
    waits->next_sweep_ns = drained_ns + LONG_WAIT_NS;
    MAP_EACH (entry, &waits->threads) {
        struct thread_time *thread = thread_in(entry);
        if (thread->began_ns + LONG_WAIT_NS < drained_ns && must_read(thread, drained_ns))
            TRY(read_if_unseen(waits, thread));
        TRY(thread_time_checkpoint(thread, drained_ns));
    }
    return 0;
}

/* A fixed order or interval could fall into step with the program. */
int waits_look(struct waits *waits, uint64_t drained_ns)
{
    map_free(&waits->stops);
    TRY(drained_ns < waits->next_sweep_ns ? 0 : sweep_long_waits(waits, drained_ns));
    uint64_t now = clock_now_ns();
    for (; waits->candidates.count && can_afford(waits->stacks_paid_ns, now);
         now = clock_now_ns()) {
        size_t chosen = random_below(&waits->random, waits->candidates.count);
        TRY(read_if_unseen(waits, waits->candidates.items[chosen]));
    }
    /* Where time is short, less of it goes on waking up. */
    uint64_t mean = MEAN_LOOK_INTERVAL_NS * (waits->candidates.count ? BUSY_INTERVAL_FACTOR : 1);
    waits->next_look_ns = now + mean / 2 + random_below(&waits->random, mean);
    return 0;
}

int waits_stop(struct waits *waits)
{
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &waits->threads)
        if (can_afford(waits->stacks_paid_ns, now) ? thread_in(entry)->state == THREAD_BLOCKED
                                                   : must_read(thread_in(entry), now))
            TRY(read_if_unseen(waits, thread_in(entry)));
    waits->end_ns = clock_now_ns();
    return 0;
}

int waits_finish(struct waits *waits, struct record_stats *stats)
{
    MAP_EACH (entry, &waits->threads) {
        struct thread_time *thread = thread_in(entry);
        bool has_lost_its_exit = stats->totals.lost_records && !task_is_alive(thread->tid);
        TRY(thread_time_flush(thread, has_lost_its_exit ? 0 : waits->end_ns));
    }
    memcpy(stats->ns_by_state, waits->writer.ns_by_state, sizeof stats->ns_by_state);
    if (access("/proc/self/schedstat", F_OK))
        TRY(note_add(&stats->notes, waits->writer.output->error,
                     "this kernel has no /proc/PID/schedstat, so a thread that has been woken "
                     "counts as blocked until it gets a CPU"));
    return waits->refused ? note_add(&stats->notes, waits->writer.output->error,
                                     "some waits have no stack, as thread %d could not be read: %s",
                                     waits->refused, waits->refusal)
                          : 0;
}

void waits_free(struct waits *waits)
{
    MAP_EACH (entry, &waits->threads) {
        thread_time_free(thread_in(entry));
        free(thread_in(entry));
    }
    map_free(&waits->stops);
    map_free(&waits->threads);
    array_free(&waits->candidates);
    thread_stack_reader_free(&waits->reader);
}
