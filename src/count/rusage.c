#include "count/rusage.h"

#include "base/scope.h"
#include "count/perf/counters.h"
#include "os/clock.h"

#define NOTE_UNFOLLOWED "read from /proc, which leaves out children and a thread's last moments"
#define POLL_EVERY_NS (50 * NS_PER_MS)
enum {
    REST_PER_POLL = 50 /* polling takes at most a fiftieth of the time */
};

struct thread_usage {
    pid_t pid, tid;
    bool has_ended;
    struct usage seen, counted;
    char name[TASK_NAME_SIZE];
};

struct rusage_meter {
    struct meter meter;
    const struct event_list *events;
    const struct target *target;
    enum split_kind split;
    ARRAY(size_t) taken;
    unsigned fields;
    ARRAY(struct thread_usage) threads;
    struct map index_of;
    bool is_on, was_stopped;
    uint64_t elapsed_ns, switched_ns, next_poll_ns;
};

int rusage_field_of(const struct event *event)
{
    switch (event->names_modes ? EVENT_OTHER : event->meaning) {
    case EVENT_TASK_CLOCK:
    case EVENT_CPU_CLOCK:
        return USAGE_CPU_NS;
    case EVENT_USER_TIME:
        return USAGE_USER_NS;
    case EVENT_SYSTEM_TIME:
        return USAGE_SYSTEM_NS;
    case EVENT_PAGE_FAULTS:
        return USAGE_FAULTS;
    case EVENT_MINOR_FAULTS:
        return USAGE_MINOR_FAULTS;
    case EVENT_MAJOR_FAULTS:
        return USAGE_MAJOR_FAULTS;
    case EVENT_CONTEXT_SWITCHES:
        return USAGE_SWITCHES;
    case EVENT_PEAK_MEMORY:
        return USAGE_PEAK_BYTES;
    default:
        return -1;
    }
}

bool rusage_alone_counts(const struct event *event)
{
    return event->meaning == EVENT_ELAPSED_TIME || event->meaning == EVENT_USER_TIME ||
           event->meaning == EVENT_SYSTEM_TIME || event->meaning == EVENT_PEAK_MEMORY;
}

uint64_t rusage_of_command(const struct launch *launch, int field)
{
    return reading_growth(usage_from_rusage(&launch->usage).of[field],
                          usage_from_rusage(&launch->before_exec).of[field]);
}

static bool is_followed(const struct rusage_meter *rusage)
{
    return split_is_by_task(rusage->split) && !rusage->target->follow_refusal.code;
}

static bool is_launched(const struct rusage_meter *rusage)
{
    return rusage->target->spec->kind == TARGET_COMMAND;
}

static struct thread_usage *find_thread(struct rusage_meter *rusage, pid_t pid, pid_t tid)
{
    return MAP_ITEM(&rusage->index_of, tid, &rusage->threads, (struct thread_usage){pid, tid});
}

static void update(const struct rusage_meter *rusage, struct thread_usage *thread)
{
    struct usage now;
    if (thread->has_ended || !rusage->fields ||
        usage_of_thread(thread->tid, rusage->fields, &now) < 0)
        return;
    for (int i = 0; i < USAGE_FIELDS; i++) {
        if (rusage->is_on && now.of[i] > thread->seen.of[i])
            thread->counted.of[i] += now.of[i] - thread->seen.of[i];
        thread->seen.of[i] = MAX(now.of[i], thread->seen.of[i]);
    }
    if (split_takes_name(rusage->split, thread->pid, thread->tid))
        task_read_name(thread->tid, thread->name);
}

/* Children are known to be the target's only if it was launched. */
static int update_all(struct rusage_meter *rusage, tly_error *error)
{
    if (is_followed(rusage)) {
        ARRAY_EACH (thread, &rusage->threads)
            update(rusage, thread);
        return 0;
    }
    AUTO(array_free) id_list processes = {0};
    ARRAY_EACH (id, &rusage->target->ids)
        if (rusage->fields && !ARRAY_PUSH(&processes, *id))
            return FAIL_MEMORY(error);
    while (processes.count) {
        pid_t pid = processes.items[--processes.count];
        AUTO(array_free) id_list threads = {0};
        if (rusage->target->spec->kind == TARGET_THREADS
                ? !ARRAY_PUSH(&threads, pid)
                : task_list_threads(pid, &threads) == -ENOMEM)
            return FAIL_MEMORY(error);
        struct task_status status = {.pid = pid};
        if (rusage->target->spec->kind == TARGET_THREADS && split_is_by_task(rusage->split))
            task_read_status(pid, &status);
        ARRAY_EACH (tid, &threads) {
            struct thread_usage *thread = find_thread(rusage, status.pid, *tid);
            if (!thread ||
                (is_launched(rusage) && task_list_children(pid, *tid, &processes) == -ENOMEM))
                return FAIL_MEMORY(error);
            update(rusage, thread);
        }
    }
    return 0;
}

static int task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct rusage_meter *rusage = context;
    HOLD_LOCK(&rusage->meter.lock);
    return find_thread(rusage, task->pid, task->tid) ? 0 : FAIL_MEMORY(error);
}

static void task_ended(void *context, const struct followed_task *task)
{
    struct rusage_meter *rusage = context;
    HOLD_LOCK(&rusage->meter.lock);
    struct thread_usage *thread = find_thread(rusage, task->pid, task->tid);
    if (thread) {
        update(rusage, thread);
        thread->has_ended = true;
    }
    map_remove(&rusage->index_of, task->tid);
}

static bool has_final_usage(const struct rusage_meter *rusage)
{
    const struct launch *launch = &rusage->target->launch;
    return is_launched(rusage) && launch->is_reaped && !launch->is_lost;
}

static void settle_peak(const struct rusage_meter *rusage, struct subtotal *subtotal)
{
    if (has_final_usage(rusage))
        subtotal->reading.raw =
            usage_from_rusage(&rusage->target->launch.usage).of[USAGE_PEAK_BYTES];
    else
        subtotal_add_status(subtotal, TLY_NOT_COUNTED,
                            "it is known only for a command that has ended");
}

/* wait4 knows of the threads and children that came and went between two polls. */
static void settle_sum(const struct rusage_meter *rusage, int field, struct subtotal *subtotal)
{
    const struct launch *launch = &rusage->target->launch;
    ARRAY_EACH (thread, &rusage->threads)
        subtotal->reading.raw += thread->counted.of[field];
    if (has_final_usage(rusage) && !rusage->was_stopped) {
        subtotal->reading.raw = MAX(subtotal->reading.raw, rusage_of_command(launch, field));
    } else {
        subtotal->reason =
            is_launched(rusage)
                ? "leaves out, until the command ends, what ended between two readings"
                : NOTE_UNFOLLOWED;
    }
}

/* perf_event sees every child, and wait4 only those that were waited for. It also counts faults
 * that were retried or ended in a signal, so only a wide gap tells. */
static bool misses_children(const struct rusage_meter *rusage, const subtotal_list *subtotals)
{
    const struct target *target = rusage->target;
    if (target->has_background || target->has_orphans)
        return !target->has_background; /* which has a note of its own */
    uint64_t faults = 0;
    const struct subtotal *first = NULL;
    ARRAY_EACH (subtotal, subtotals) {
        if (!first && rusage->events->events.items[subtotal->event].meaning == EVENT_PAGE_FAULTS)
            first = subtotal;
        faults += first && subtotal->event == first->event ? subtotal->reading.raw : 0;
    }
    uint64_t awaited = usage_from_rusage(&target->launch.usage).of[USAGE_FAULTS];
    return faults > awaited + awaited / 4;
}

static uint64_t elapsed_ns(const struct rusage_meter *rusage)
{
    uint64_t since = MAX(rusage->switched_ns, rusage->target->started_ns);
    uint64_t until = rusage->target->ended_ns ?: clock_now_ns();
    return rusage->elapsed_ns + (rusage->is_on && until > since ? until - since : 0);
}

static bool report(const struct rusage_meter *rusage, size_t index, subtotal_list *subtotals)
{
    const struct event *event = &rusage->events->events.items[index];
    int field = rusage_field_of(event);
    struct subtotal subtotal = {index, SPLIT_OF(SPLIT_NONE), .status = TLY_COUNTED,
                                .source = TLY_SOURCE_RUSAGE};
    if (event->meaning == EVENT_ELAPSED_TIME) {
        subtotal.source = TLY_SOURCE_SOFTWARE;
        subtotal.reading.raw = elapsed_ns(rusage);
    } else if (field < 0 || !rusage->target->ids.count) {
        subtotal_add_status(
            &subtotal, TLY_NOT_COUNTED,
            "it is kept only for whole processes and threads, and takes no modifier");
    } else if (field == USAGE_PEAK_BYTES) {
        settle_peak(rusage, &subtotal);
    } else if (!split_is_by_task(rusage->split)) {
        settle_sum(rusage, field, &subtotal);
    } else {
        if (!is_followed(rusage))
            subtotal.reason = NOTE_UNFOLLOWED;
        else if (field == USAGE_SWITCHES)
            subtotal.reason = NOTE_FOLLOWED_SWITCHES;
        ARRAY_EACH (thread, &rusage->threads) {
            subtotal.split = split_of_task(rusage->split, thread->pid, thread->tid, thread->name);
            subtotal.reading.raw = thread->counted.of[field];
            subtotal.has_ended = thread->has_ended;
            if (!ARRAY_PUSH(subtotals, subtotal))
                return false;
        }
        return true;
    }
    if (subtotal.source == TLY_SOURCE_RUSAGE && !subtotal.reason &&
        misses_children(rusage, subtotals))
        subtotal.reason = PARTIAL_REASON "leaves out children that the command did not wait for";
    return ARRAY_PUSH(subtotals, subtotal);
}

static int rusage_read(struct meter *meter, bool is_last, subtotal_list *subtotals,
                       tly_error *error)
{
    (void)is_last;
    struct rusage_meter *rusage = (struct rusage_meter *)meter;
    HOLD_LOCK(&rusage->meter.lock);
    if (!has_final_usage(rusage))
        TRY(update_all(rusage, error));
    ARRAY_EACH (event, &rusage->taken)
        if (!report(rusage, *event, subtotals))
            return FAIL_MEMORY(error);
    return 0;
}

static void rusage_close(struct meter *meter)
{
    struct rusage_meter *rusage = (struct rusage_meter *)meter;
    array_free(&rusage->taken);
    array_free(&rusage->threads);
    map_free(&rusage->index_of);
}

/* The kernel keeps no usage figures that could follow one thread's triggers. */
static int rusage_enable(struct meter *meter, pid_t tid, bool is_on, tly_error *error)
{
    struct rusage_meter *rusage = (struct rusage_meter *)meter;
    if (tid >= 0)
        return 0;
    HOLD_LOCK(&meter->lock);
    /* A command that has not been released has done next to nothing that needs leaving out. */
    if (!is_launched(rusage) || is_followed(rusage) || rusage->target->started_ns)
        TRY(update_all(rusage, error));
    rusage->was_stopped |= !is_on || (!rusage->is_on && rusage->target->started_ns);
    rusage->elapsed_ns = elapsed_ns(rusage);
    rusage->switched_ns = clock_now_ns();
    rusage->is_on = is_on;
    return 0;
}

/* Only now, with the target followed, is it known which events perf_event refuses. */
static void take_events(struct rusage_meter *rusage, const struct counting *counting)
{
    HOLD_LOCK(&rusage->meter.lock);
    struct counters *counters = counting->options.enables_by_thread ? NULL : counting->counters;
    for (size_t i = 0; i < rusage->events->events.count; i++) {
        const struct event *event = &rusage->events->events.items[i];
        int field = rusage->target->ids.count ? rusage_field_of(event) : -1;
        if (counters && field >= 0 && plan_was_refused(&counters->plan, i))
            counters->is_replaced[i] = true;
        else if (!rusage_alone_counts(event))
            continue;
        rusage->taken.items[rusage->taken.count++] = i;
        if (field >= 0 && field != USAGE_PEAK_BYTES)
            rusage->fields |= 1U << field;
    }
}

static int rusage_start(struct meter *meter, tly_error *error)
{
    const struct counting_options *options = &meter->counting->options;
    take_events((struct rusage_meter *)meter, meter->counting);
    /* If threads are enabled one by one, the elapsed time is that of the whole run. */
    bool is_on = !options->starts_disabled || options->enables_by_thread;
    return is_on ? rusage_enable(meter, -1, true, error) : 0;
}

/* A thread's figures vanish when it exits, so those of an attached target must be polled. */
static uint64_t rusage_poll(struct meter *meter)
{
    struct rusage_meter *rusage = (struct rusage_meter *)meter;
    if (!rusage->fields || is_launched(rusage) || is_followed(rusage))
        return 0;
    HOLD_LOCK(&meter->lock);
    uint64_t now = clock_now_ns();
    if (now >= rusage->next_poll_ns) {
        if (rusage->next_poll_ns)
            update_all(rusage, NULL); /* the next reading reports a lasting failure */
        rusage->next_poll_ns = now + MAX(POLL_EVERY_NS, (clock_now_ns() - now) * REST_PER_POLL);
    }
    return rusage->next_poll_ns;
}

int rusage_open(struct counting *counting, tly_error *error)
{
    static const struct meter_ops ops = {
        sizeof(struct rusage_meter), rusage_start, rusage_enable, rusage_poll, rusage_read,
        .close = rusage_close};
    struct rusage_meter *rusage = counting_add_meter(counting, &ops);
    if (!rusage || !ARRAY_RESERVE(&rusage->taken, counting->events->events.count))
        return FAIL_MEMORY(error);
    rusage->events = counting->events;
    rusage->target = &counting->target;
    rusage->split = counting->options.split;
    struct follow_observer observer = {task_began, NULL, task_ended, .context = rusage};
    return is_followed(rusage) ? target_observe(&counting->target, &observer, error) : 0;
}
