#include "count/rusage.h"

#include "base/scope.h"
#include "os/clock.h"

#include <pthread.h>

#define NOTE_UNFOLLOWED "read from /proc, which leaves out children and a thread's last moments"
#define LOOK_EVERY_NS (50 * NS_PER_MS)
enum {
    REST_PER_LOOK = 50 /* looking takes at most a fiftieth of the time */
};

struct thread_account {
    pid_t pid, tid;
    bool has_ended;
    struct usage seen, counted;
    char name[TASK_NAME_SIZE];
};

struct accounts {
    struct meter meter;
    const struct event_list *events;
    const struct target *target;
    enum split_kind split;
    ARRAY(size_t) taken;
    unsigned fields;
    pthread_mutex_t lock; /* the follower's thread reports beginnings and ends */
    ARRAY(struct thread_account) threads;
    struct map index_of;
    bool is_on, was_stopped;
    uint64_t elapsed_ns, switched_ns, next_look_ns;
};

int accounts_field_of(const struct event *event)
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

bool accounts_alone_count(const struct event *event)
{
    return event->meaning == EVENT_ELAPSED_TIME || event->meaning == EVENT_USER_TIME ||
           event->meaning == EVENT_SYSTEM_TIME || event->meaning == EVENT_PEAK_MEMORY;
}

uint64_t accounts_of_command(const struct launch *launch, int field)
{
    return reading_growth(usage_from_rusage(&launch->usage).of[field],
                          usage_from_rusage(&launch->before_exec).of[field]);
}

static bool is_followed(const struct accounts *accounts)
{
    return split_is_by_task(accounts->split) && !accounts->target->follow_refusal.code;
}

static bool is_launched(const struct accounts *accounts)
{
    return accounts->target->spec->kind == TARGET_COMMAND;
}

static struct thread_account *account_of(struct accounts *accounts, pid_t pid, pid_t tid)
{
    const uint64_t *index = map_find(&accounts->index_of, tid);
    if (index)
        return &accounts->threads.items[*index];
    if (!ARRAY_PUSH(&accounts->threads, (struct thread_account){pid, tid}) ||
        !map_put(&accounts->index_of, tid, accounts->threads.count - 1))
        return NULL;
    return ARRAY_LAST(&accounts->threads);
}

static void update(const struct accounts *accounts, struct thread_account *thread)
{
    struct usage now;
    if (thread->has_ended || !accounts->fields ||
        usage_of_thread(thread->tid, accounts->fields, &now) < 0)
        return;
    for (int i = 0; i < USAGE_FIELDS; i++) {
        if (accounts->is_on && now.of[i] > thread->seen.of[i])
            thread->counted.of[i] += now.of[i] - thread->seen.of[i];
        thread->seen.of[i] = MAX(now.of[i], thread->seen.of[i]);
    }
    if (split_takes_name(accounts->split, thread->pid, thread->tid))
        task_read_name(thread->tid, thread->name);
}

/* Children are known to be the target's only if it was launched. */
static int look_at_all(struct accounts *accounts, tly_error *error)
{
    if (is_followed(accounts)) {
        ARRAY_EACH (thread, &accounts->threads)
            update(accounts, thread);
        return 0;
    }
    AUTO(array_free) id_list processes = {0};
    ARRAY_EACH (id, &accounts->target->ids)
        if (accounts->fields && !ARRAY_PUSH(&processes, *id))
            return FAIL_MEMORY(error);
    while (processes.count) {
        pid_t pid = processes.items[--processes.count];
        AUTO(array_free) id_list threads = {0};
        if (accounts->target->spec->kind == TARGET_THREADS
                ? !ARRAY_PUSH(&threads, pid)
                : task_list_threads(pid, &threads) == -ENOMEM)
            return FAIL_MEMORY(error);
        struct task_status status = {.pid = pid};
        if (accounts->target->spec->kind == TARGET_THREADS && split_is_by_task(accounts->split))
            task_read_status(pid, &status);
        ARRAY_EACH (tid, &threads) {
            struct thread_account *thread = account_of(accounts, status.pid, *tid);
            if (!thread ||
                (is_launched(accounts) && task_list_children(pid, *tid, &processes) == -ENOMEM))
                return FAIL_MEMORY(error);
            update(accounts, thread);
        }
    }
    return 0;
}

static int task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct accounts *accounts = context;
    HOLD_LOCK(&accounts->lock);
    return account_of(accounts, task->pid, task->tid) ? 0 : FAIL_MEMORY(error);
}

static void task_ended(void *context, const struct followed_task *task)
{
    struct accounts *accounts = context;
    HOLD_LOCK(&accounts->lock);
    struct thread_account *thread = account_of(accounts, task->pid, task->tid);
    if (thread) {
        update(accounts, thread);
        thread->has_ended = true;
    }
    map_remove(&accounts->index_of, task->tid);
}

static bool has_final_usage(const struct accounts *accounts)
{
    const struct launch *launch = &accounts->target->launch;
    return is_launched(accounts) && launch->is_reaped && !launch->is_lost;
}

static void settle_peak(const struct accounts *accounts, struct tally *tally)
{
    if (has_final_usage(accounts))
        tally->reading.raw =
            usage_from_rusage(&accounts->target->launch.usage).of[USAGE_PEAK_BYTES];
    else
        tally_add_status(tally, TLY_NOT_COUNTED, "it is known only for a command that has ended");
}

/* wait4 knows of the threads and children that came and went between two looks. */
static void settle_sum(const struct accounts *accounts, int field, struct tally *tally)
{
    const struct launch *launch = &accounts->target->launch;
    ARRAY_EACH (thread, &accounts->threads)
        tally->reading.raw += thread->counted.of[field];
    if (has_final_usage(accounts) && !accounts->was_stopped) {
        tally->reading.raw = MAX(tally->reading.raw, accounts_of_command(launch, field));
    } else {
        tally->reason = is_launched(accounts)
                            ? "leaves out, until the command ends, what ended between two readings"
                            : NOTE_UNFOLLOWED;
    }
}

/* perf_event sees every child, and wait4 only those that were waited for. It also counts faults
 * that were retried or ended in a signal, so only a wide gap tells. */
static bool misses_children(const struct accounts *accounts, const tally_list *tallies)
{
    const struct target *target = accounts->target;
    if (target->has_background || target->has_orphans)
        return !target->has_background; /* which has a note of its own */
    uint64_t faults = 0;
    const struct tally *first = NULL;
    ARRAY_EACH (tally, tallies) {
        if (!first && accounts->events->events.items[tally->event].meaning == EVENT_PAGE_FAULTS)
            first = tally;
        faults += first && tally->event == first->event ? tally->reading.raw : 0;
    }
    uint64_t awaited = usage_from_rusage(&target->launch.usage).of[USAGE_FAULTS];
    return faults > awaited + awaited / 4;
}

static uint64_t elapsed_ns(const struct accounts *accounts)
{
    uint64_t since = MAX(accounts->switched_ns, accounts->target->started_ns);
    uint64_t until = accounts->target->ended_ns ?: clock_now_ns();
    return accounts->elapsed_ns + (accounts->is_on && until > since ? until - since : 0);
}

static bool report(const struct accounts *accounts, size_t index, tally_list *tallies)
{
    const struct event *event = &accounts->events->events.items[index];
    int field = accounts_field_of(event);
    struct tally tally = {index, SPLIT_OF(SPLIT_NONE), .status = TLY_COUNTED,
                          .source = TLY_SOURCE_RUSAGE};
    if (event->meaning == EVENT_ELAPSED_TIME) {
        tally.source = TLY_SOURCE_SOFTWARE;
        tally.reading.raw = elapsed_ns(accounts);
    } else if (field < 0 || !accounts->target->ids.count) {
        tally_add_status(&tally, TLY_NOT_COUNTED,
                         "it is kept only for whole processes and threads, and takes no modifier");
    } else if (field == USAGE_PEAK_BYTES) {
        settle_peak(accounts, &tally);
    } else if (!split_is_by_task(accounts->split)) {
        settle_sum(accounts, field, &tally);
    } else {
        if (!is_followed(accounts))
            tally.reason = NOTE_UNFOLLOWED;
        else if (field == USAGE_SWITCHES)
            tally.reason = NOTE_FOLLOWED_SWITCHES;
        ARRAY_EACH (thread, &accounts->threads) {
            tally.split = split_of_task(accounts->split, thread->pid, thread->tid, thread->name);
            tally.reading.raw = thread->counted.of[field];
            tally.has_ended = thread->has_ended;
            if (!ARRAY_PUSH(tallies, tally))
                return false;
        }
        return true;
    }
    if (tally.source == TLY_SOURCE_RUSAGE && !tally.reason && misses_children(accounts, tallies))
        tally.reason = PARTIAL_REASON "leaves out children that the command did not wait for";
    return ARRAY_PUSH(tallies, tally);
}

static int accounts_read(struct meter *meter, bool is_last, tally_list *tallies, tly_error *error)
{
    (void)is_last;
    struct accounts *accounts = (struct accounts *)meter;
    HOLD_LOCK(&accounts->lock);
    if (!has_final_usage(accounts))
        TRY(look_at_all(accounts, error));
    ARRAY_EACH (event, &accounts->taken)
        if (!report(accounts, *event, tallies))
            return FAIL_MEMORY(error);
    return 0;
}

static void accounts_close(struct meter *meter)
{
    struct accounts *accounts = (struct accounts *)meter;
    array_free(&accounts->taken);
    array_free(&accounts->threads);
    map_free(&accounts->index_of);
    free(accounts);
}

int accounts_open(struct accounts **opened, const struct event_list *events, struct target *target,
                  enum split_kind split, tly_error *error)
{
    struct accounts *accounts = *opened = calloc(1, sizeof *accounts);
    if (!accounts)
        return FAIL_MEMORY(error);
    *accounts = (struct accounts){.meter = {accounts_read, accounts_close},
                                  .events = events,
                                  .target = target,
                                  .split = split,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!ARRAY_RESERVE(&accounts->taken, events->events.count))
        return FAIL_MEMORY(error);
    struct follow_observer observer = {task_began, NULL, task_ended, .context = accounts};
    return is_followed(accounts) ? target_observe(target, &observer, error) : 0;
}

struct meter *accounts_meter(struct accounts *accounts)
{
    return &accounts->meter;
}

bool accounts_take(struct accounts *accounts, size_t index)
{
    const struct event *event = &accounts->events->events.items[index];
    int field = accounts->target->ids.count ? accounts_field_of(event) : -1;
    if (field < 0 && !accounts_alone_count(event))
        return false;
    HOLD_LOCK(&accounts->lock);
    accounts->taken.items[accounts->taken.count++] = index;
    if (field >= 0 && field != USAGE_PEAK_BYTES)
        accounts->fields |= 1U << field;
    return true;
}

int accounts_switch(struct accounts *accounts, bool is_on, tly_error *error)
{
    HOLD_LOCK(&accounts->lock);
    /* A command that has not been released has done next to nothing that needs leaving out. */
    if (!is_launched(accounts) || is_followed(accounts) || accounts->target->started_ns)
        TRY(look_at_all(accounts, error));
    accounts->was_stopped |= !is_on || (!accounts->is_on && accounts->target->started_ns);
    accounts->elapsed_ns = elapsed_ns(accounts);
    accounts->switched_ns = clock_now_ns();
    accounts->is_on = is_on;
    return 0;
}

uint64_t accounts_look(struct accounts *accounts)
{
    if (!accounts->fields || is_launched(accounts) || is_followed(accounts))
        return 0;
    HOLD_LOCK(&accounts->lock);
    uint64_t now = clock_now_ns();
    if (now >= accounts->next_look_ns) {
        if (accounts->next_look_ns)
            look_at_all(accounts, NULL); /* the next reading reports a lasting failure */
        accounts->next_look_ns = now + MAX(LOOK_EVERY_NS, (clock_now_ns() - now) * REST_PER_LOOK);
    }
    return accounts->next_look_ns;
}
