#include "exact/meter.h"

#include "base/scope.h"
#include "exact/arena.h"

#include <pthread.h>
#include <stdlib.h>

/* The last reading of one task. */
struct thread_reading {
    uint64_t totals[TASK_COUNTS];
    uint64_t skipped[TASK_COUNTS]; /* of those, while the meter was off */
    const char *command;
    pid_t pid, tid;
    bool has_ended;
};

struct exact_meter {
    struct meter meter;
    const struct exact_engine *engine;
    const struct event_list *events;
    enum split_kind split;
    const char *note;
    ARRAY(struct thread_reading) threads;
    struct intern commands;
    tly_error failure;
    pthread_mutex_t lock; /* triggers switch it from other threads */
    bool is_off;
};

int exact_count_of(const struct event *event)
{
    static const enum event_meaning meanings[ENGINE_COUNTS] = {
        [ENGINE_INSTRUCTIONS] = EVENT_INSTRUCTIONS,
        [ENGINE_BRANCHES] = EVENT_BRANCHES,
        [ENGINE_CONDITIONAL_BRANCHES] = EVENT_CONDITIONAL_BRANCHES,
        [ENGINE_CALLS] = EVENT_CALLS,
        [ENGINE_RETURNS] = EVENT_RETURNS,
        [ENGINE_LOADS] = EVENT_LOADS,
        [ENGINE_STORES] = EVENT_STORES,
        [ENGINE_SYSTEM_CALLS] = EVENT_SYSTEM_CALLS,
    };
    for (int count = 0; count < ENGINE_COUNTS; count++)
        if (meanings[count] == event->meaning && !(event->names_modes && event->counts_kernel))
            return count;
    return -1;
}

static bool update_thread(struct exact_meter *meter, struct thread_reading *thread,
                          const struct arena_task *task, bool is_last)
{
    uint64_t totals[TASK_COUNTS];
    thread->has_ended = arena_read_task(meter->engine, task, totals);
    /* A block counts as a whole once it has begun, and a signal takes the rest of it back. */
    for (int count = 0; count < TASK_COUNTS; count++) {
        if (!is_last && !thread->has_ended && totals[count] < thread->totals[count])
            continue;
        thread->skipped[count] += meter->is_off ? totals[count] - thread->totals[count] : 0;
        thread->totals[count] = totals[count];
    }
    thread->pid = task->pid;
    thread->tid = task->tid;
    thread->command =
        intern_format(&meter->commands, "%.*s", (int)sizeof task->command, task->command);
    return thread->command;
}

static bool update_threads(struct exact_meter *meter, bool is_last)
{
    for (size_t i = 0, last = arena_last_task(meter->engine); i < last; i++) {
        const struct arena_task *task = &meter->engine->arena->tasks[i + 1];
        if (i == meter->threads.count && !ARRAY_PUSH(&meter->threads, (struct thread_reading){0}))
            return false;
        struct thread_reading *thread = &meter->threads.items[i];
        if (!thread->has_ended && task->tid && !update_thread(meter, thread, task, is_last))
            return false;
    }
    return true;
}

static const char *note_for(const struct exact_meter *meter)
{
    if (meter->engine->options.pins_layout && meter->engine->arena->is_layout_random)
        return "may vary between runs, since address randomisation could not be turned off; in "
               "Docker, allow personality() with --security-opt seccomp=unconfined";
    return meter->note;
}

static uint64_t counted_by(const struct thread_reading *thread, int count)
{
    return thread->totals[count] - MIN(thread->skipped[count], thread->totals[count]);
}

/* Counts of calls follow the engine's own, in the order of their events. */
static int count_at(const struct event_list *events, size_t place)
{
    if (events->events.items[place].meaning != EVENT_FUNCTION_CALLS)
        return exact_count_of(&events->events.items[place]);
    int count = ENGINE_COUNTS;
    while (place--)
        count += events->events.items[place].meaning == EVENT_FUNCTION_CALLS;
    return count;
}

static bool add_counts(const struct exact_meter *meter, struct subtotal subtotal, int count,
                       subtotal_list *subtotals)
{
    /* Newest first, so that a task goes by the name of its last program. */
    for (size_t i = meter->split == SPLIT_NONE ? 0 : meter->threads.count; i--;) {
        const struct thread_reading *thread = &meter->threads.items[i];
        struct subtotal part = subtotal;
        part.split = split_of_task(meter->split, thread->pid, thread->tid, thread->command);
        part.reading.raw = counted_by(thread, count);
        part.has_ended = thread->has_ended;
        if (thread->tid && !ARRAY_PUSH(subtotals, part))
            return false;
    }
    if (meter->split == SPLIT_NONE)
        ARRAY_EACH (thread, &meter->threads)
            subtotal.reading.raw += counted_by(thread, count);
    return ARRAY_PUSH(subtotals, subtotal);
}

static bool add_event(const struct exact_meter *meter, size_t place, bool is_void,
                      subtotal_list *subtotals)
{
    const struct event *event = &meter->events->events.items[place];
    struct subtotal subtotal = {place, SPLIT_OF(SPLIT_NONE), .status = TLY_NOT_COUNTED,
                                .source = event->source};
    int count = count_at(meter->events, place);
    if (count >= TASK_COUNTS) {
        subtotal.reason = "the exact engine counts the calls of at most eight functions in one run";
        return ARRAY_PUSH(subtotals, subtotal);
    }
    if (count < 0) {
        subtotal.reason =
            "the exact engine counts only instructions and their kinds, in user mode, "
            "and this would include its own work; count it in a run without --exact";
        return ARRAY_PUSH(subtotals, subtotal);
    }
    subtotal.source = TLY_SOURCE_EXACT;
    if (is_void) {
        subtotal.reason = meter->failure.message;
        return ARRAY_PUSH(subtotals, subtotal);
    }
    subtotal.status = TLY_COUNTED;
    subtotal.reason = note_for(meter);
    subtotal.is_user_only = meter->note && event->counts_kernel;
    return add_counts(meter, subtotal, count, subtotals);
}

static int read_meter(struct meter *base, bool is_last, subtotal_list *subtotals, tly_error *error)
{
    struct exact_meter *meter = (struct exact_meter *)base;
    HOLD_LOCK(&meter->lock);
    bool can_check = is_last || meter->engine->arena->has_started || meter->engine->arena->failures;
    bool is_void = can_check && exact_check_counts(meter->engine, &meter->failure) < 0;
    if (!update_threads(meter, is_last))
        return FAIL_MEMORY(error);
    for (size_t place = 0; place < meter->events->events.count; place++)
        if (!add_event(meter, place, is_void, subtotals))
            return FAIL_MEMORY(error);
    return 0;
}

int exact_meter_switch(struct meter *base, bool is_on, tly_error *error)
{
    struct exact_meter *meter = (struct exact_meter *)base;
    HOLD_LOCK(&meter->lock);
    if (!update_threads(meter, false))
        return FAIL_MEMORY(error);
    meter->is_off = !is_on;
    return 0;
}

static void close_meter(struct meter *base)
{
    struct exact_meter *meter = (struct exact_meter *)base;
    array_free(&meter->threads);
    intern_free(&meter->commands);
    free(meter);
}

int exact_meter_open(struct meter **meter, const struct exact_engine *engine,
                     const struct event_list *events, enum split_kind split, const char *note,
                     tly_error *error)
{
    struct exact_meter *opened = malloc(sizeof *opened);
    if (!opened)
        return FAIL_MEMORY(error);
    *opened = (struct exact_meter){{read_meter, close_meter},        engine, events, split, note,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    *meter = &opened->meter;
    return 0;
}
