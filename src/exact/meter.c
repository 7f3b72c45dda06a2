#include "exact/meter.h"

#include "base/scope.h"
#include "exact/arena.h"
#include "exact/profile.h"
#include "os/perf/access.h"

/* The last reading of one task. */
struct thread_reading {
    uint64_t counts[TASK_COUNTS];
    const char *command;
    pid_t pid, tid;
    bool has_ended;
};

struct exact_meter {
    struct meter meter;
    struct exact_engine *engine;
    ARRAY(struct thread_reading) threads;
    struct intern commands;
    const char *omission;
    tly_error failure; /* why all counts are void, if they are */
};

uint64_t exact_amounts_of(const struct event_list *events, bool simulates)
{
    uint64_t counts = 0;
    ARRAY_EACH (event, &events->events)
        counts |= event_engine_counts(event, simulates);
    return counts >> ENGINE_COUNTS;
}

static bool update_thread(struct exact_meter *meter, size_t index, bool is_last)
{
    const struct exact_engine *engine = meter->engine;
    const struct arena_task *task = &engine->arena->tasks[index + 1];
    struct thread_reading *thread = &meter->threads.items[index];
    if (thread->has_ended || !task->tid)
        return true;
    uint64_t totals[TASK_COUNTS];
    thread->has_ended = arena_read_task(engine, task, totals);
    for (int i = 0; i < TASK_COUNTS; i++) {
        int64_t balance =
            index < engine->balances.count ? engine->balances.items[index].counts[i] : 0;
        uint64_t count = exact_while_enabled(engine, totals[i], balance);
        /* A block counts as a whole once it has begun, and a signal takes the rest of it back. */
        thread->counts[i] = is_last || thread->has_ended ? count : MAX(count, thread->counts[i]);
    }
    thread->pid = task->pid;
    thread->tid = task->tid;
    thread->command =
        intern_format(&meter->commands, "%.*s", (int)sizeof task->command, task->command);
    return thread->command;
}

static const char *note_for(const struct exact_meter *meter)
{
    const struct exact_engine *engine = meter->engine;
    if (meter->omission)
        return meter->omission;
    if (!engine->options.pins_layout)
        return USER_ONLY_REASON ": there is no PMU here, so the translator counted; "
                                "--exact also makes its counts repeatable";
    if (engine->arena->is_layout_random)
        return "may vary between runs, since address randomisation could not be turned off; in "
               "Docker, allow personality() with --security-opt seccomp=unconfined";
    return NULL;
}

static const char *why_not_counted(const struct event *event, bool simulates)
{
    if (event->reason)
        return event->reason;
    if (event->meaning == EVENT_FUNCTION_CALLS)
        return "the translator counts the calls of at most eight functions in one run";
    if (event->engine_counts)
        return "the translator counts only instructions and their kinds; --simulate gives this "
               "from a model of a processor";
    bool lacks_pmu =
        event->source == TLY_SOURCE_HARDWARE && !event_is_uncore(event) && !access_has_core_pmu();
    if (simulates && (lacks_pmu || source_is_engine(event->source)))
        return event->names_modes && event->counts_kernel
                   ? "of the kernel's work, only cycles are simulated"
                   : "the simulated processor has no such event";
    if (simulates)
        return "it is not simulated, and would include the simulator's own work; count it in a run "
               "without --simulate";
    if (lacks_pmu)
        return "the translator counts only instructions and their kinds, in user mode, and "
               "this machine has no PMU to count it with";
    return "the translator counts only instructions and their kinds, in user mode, and this "
           "would include the translator's own work; count it in a run without --exact";
}

/* Counts of calls follow the engine's own, in the order of their events. */
uint64_t exact_counts_at(const struct event_list *events, size_t index, bool simulates)
{
    if (events->events.items[index].meaning != EVENT_FUNCTION_CALLS)
        return event_engine_counts(&events->events.items[index], simulates);
    int earlier = 0;
    while (index--)
        earlier += events->events.items[index].meaning == EVENT_FUNCTION_CALLS;
    return earlier < MAX_CALL_COUNTS ? AMOUNT_BIT(FIRST_CALLS) << earlier : 0;
}

static bool add_counts(const struct exact_meter *meter, struct subtotal subtotal, uint64_t counts,
                       uint64_t subtracted, subtotal_list *subtotals)
{
    enum split_kind split = meter->meter.counting->options.split;
    /* Newest first, so that a task goes by the name of its last program. */
    for (size_t i = split == SPLIT_NONE ? 0 : meter->threads.count; i--;) {
        const struct thread_reading *thread = &meter->threads.items[i];
        struct subtotal part = subtotal;
        part.split = split_of_task(split, thread->pid, thread->tid, thread->command);
        part.reading.raw = difference_of_counts(thread->counts, counts, subtracted);
        part.has_ended = thread->has_ended;
        if (thread->tid && !ARRAY_PUSH(subtotals, part))
            return false;
    }
    if (split == SPLIT_NONE)
        ARRAY_EACH (thread, &meter->threads)
            subtotal.reading.raw += difference_of_counts(thread->counts, counts, subtracted);
    return ARRAY_PUSH(subtotals, subtotal);
}

static bool add_event(const struct exact_meter *meter, size_t index, bool is_void,
                      subtotal_list *subtotals)
{
    const struct event_list *events = meter->meter.counting->events;
    const struct event *event = &events->events.items[index];
    bool simulates = meter->engine->options.model;
    uint64_t counts = exact_counts_at(events, index, simulates);
    struct subtotal subtotal = {index, SPLIT_OF(SPLIT_NONE), .status = TLY_NOT_COUNTED,
                                .source = counts ? event_engine_source(event) : event->source};
    if (!counts || is_void)
        subtotal.reason = counts ? meter->failure.message : why_not_counted(event, simulates);
    if (subtotal.reason)
        return ARRAY_PUSH(subtotals, subtotal);
    subtotal.status = TLY_COUNTED;
    subtotal.reason = note_for(meter);
    subtotal.is_user_only = !meter->engine->options.pins_layout && event->counts_kernel;
    return add_counts(meter, subtotal, counts, event->subtracted_counts, subtotals);
}

static int read_meter(struct meter *base, bool is_last, subtotal_list *subtotals, tly_error *error)
{
    struct exact_meter *meter = (struct exact_meter *)base;
    HOLD_LOCK(&base->lock);
    size_t tasks = arena_last_task(meter->engine);
    bool can_check = is_last || meter->engine->arena->has_started || meter->engine->arena->failures;
    bool is_void = can_check && exact_check_counts(meter->engine, &meter->failure) < 0;
    meter->omission = is_last ? exact_omission(meter->engine) : NULL;
    for (size_t i = 0; i < tasks; i++)
        if ((i == meter->threads.count &&
             !ARRAY_PUSH(&meter->threads, (struct thread_reading){0})) ||
            !update_thread(meter, i, is_last))
            return FAIL_MEMORY(error);
    for (size_t i = 0; i < base->counting->events->events.count; i++)
        if (!add_event(meter, i, is_void, subtotals))
            return FAIL_MEMORY(error);
    return 0;
}

/* The translator itself follows triggers that act on single threads. */
static int enable_meter(struct meter *meter, pid_t tid, bool is_on, tly_error *error)
{
    HOLD_LOCK(&meter->lock);
    return tid < 0 ? exact_enable(((struct exact_meter *)meter)->engine, is_on, error) : 0;
}

static bool has_running_tasks(struct meter *meter)
{
    return exact_is_in_use(((struct exact_meter *)meter)->engine);
}

static void close_meter(struct meter *base)
{
    struct exact_meter *meter = (struct exact_meter *)base;
    array_free(&meter->threads);
    intern_free(&meter->commands);
}

int exact_meter_open(struct counting *counting, struct exact_engine *engine, tly_error *error)
{
    static const struct meter_ops ops = {sizeof(struct exact_meter), .enable = enable_meter,
                                         .read = read_meter, has_running_tasks, close_meter};
    struct exact_meter *meter = counting_add_meter(counting, &ops);
    if (!meter)
        return FAIL_MEMORY(error);
    meter->engine = engine;
    return 0;
}
