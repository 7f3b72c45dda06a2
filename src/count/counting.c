#include "count/counting.h"

#include "base/scope.h"
#include "os/clock.h"

int counting_add_meter(struct counting *counting, struct meter *meter, tly_error *error)
{
    if (ARRAY_PUSH(&counting->meters, meter))
        return 0;
    /* The follower may be about to call it. */
    target_finish(&counting->target, NULL);
    meter->close(meter);
    return FAIL_MEMORY(error);
}

static int open_multiplexing(struct counting *counting, struct multiplex_options options,
                             tly_error *error)
{
    struct plan *plan = counters_plan(counting->counters);
    unsigned sets = options.mode == MULTIPLEX_SLICED ? plan->sets : 0;
    options.period = sets ? options.period : 0;
    if (!multiplexing_start(&counting->multiplexing, options, sets, clock_now_ns()))
        return FAIL_MEMORY(error);
    if (options.period)
        TRY(slice_timer_open(&counting->slice_timer, plan, &counting->target, error));
    counting->multiplexing.hears_overflows = counting->slice_timer.counters.count;
    return 0;
}

int counting_open(struct counting *counting, const struct event_list *events, const bool *elsewhere,
                  const struct target_spec *spec, struct counters_options options, tly_error *error)
{
    *counting = (struct counting){
        .events = events, .is_held = options.is_held, .aggregator.events = events};
    size_t count = events->events.count;
    if (!count || count > MOST_EVENTS)
        return FAIL(error, EINVAL, "give from 1 to %d events, not %zu", MOST_EVENTS, count);
    AUTO_FREE bool *wanted = calloc(count, sizeof *wanted);
    if (!wanted || !ARRAY_RESERVE(&counting->meters, 2))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        wanted[i] = !elsewhere || !elsewhere[i];

    struct target *target = &counting->target;
    TRY(target_open(target, spec, error));
    if (split_is_by_task(options.split))
        target_try_following(target);
    int code = counters_open(&counting->counters, events, wanted, target, options, error);
    if (counting->counters)
        counting_add_meter(counting, counters_meter(counting->counters), error);
    TRY(code);
    TRY(open_multiplexing(counting, options.multiplexing, error));
    code = rusage_open(&counting->rusage, events, target, options.split, error);
    if (counting->rusage)
        counting_add_meter(counting, rusage_meter(counting->rusage), error);
    TRY(code);
    for (size_t i = 0; i < count; i++)
        if (wanted[i] && rusage_alone_count(&events->events.items[i]))
            rusage_take(counting->rusage, i);
    counting->rusage_may_stand_in = !options.follows_tasks;
    descendants_open(&counting->descendants, target,
                     counters_plan(counting->counters)->specs.count);
    counting->is_background_running = descendants_are_running;
    counting->background_context = &counting->descendants;
    return 0;
}

int counting_start(struct counting *counting, tly_error *error)
{
    TRY(target_follow(&counting->target, error));
    for (size_t i = 0; i < counting->events->events.count && counting->rusage_may_stand_in; i++)
        if (counters_was_refused(counting->counters, i) && rusage_take(counting->rusage, i))
            counters_give_up(counting->counters, i);
    if (!counting->is_held)
        TRY(rusage_switch(counting->rusage, true, error));
    TRY(counters_start(counting->counters, error));
    return target_start(&counting->target, error);
}

int counting_switch(struct counting *counting, bool is_on, tly_error *error)
{
    TRY(counters_switch(counting->counters, is_on, error));
    return rusage_switch(counting->rusage, is_on, error);
}

static uint64_t progress_of(const struct counting *counting)
{
    const struct multiplexing *multiplexing = &counting->multiplexing;
    uint64_t progress = 0;
    ARRAY_EACH (subtotal, &counting->subtotals) {
        const struct reading *reading = &subtotal->reading;
        if (multiplexing->options.period)
            progress += subtotal->event == multiplexing->options.pacing_event ? reading->raw : 0;
        else if (multiplexing->round.count)
            progress += reading->enabled_ns;
        else if (reading->running_ns) /* a set that waits for its rerun has never run */
            progress += reading_waiting_ns(reading);
    }
    return progress;
}

static int update_aggregator(struct counting *counting, tly_error *error)
{
    return aggregator_update(&counting->aggregator, &counting->subtotals,
                             multiplexing_is_shuffled(&counting->multiplexing), error);
}

int counting_look(struct counting *counting, tly_error *error)
{
    HOLD_OFF_FORKS;
    uint64_t began_ns = clock_now_ns();
    bool has_overflowed = slice_timer_has_overflowed(&counting->slice_timer);
    struct meter *meter = counters_meter(counting->counters);
    counting->subtotals.count = 0;
    TRY(meter->read(meter, false, &counting->subtotals, error));
    unsigned set =
        multiplexing_next(&counting->multiplexing, progress_of(counting), has_overflowed);
    if (set)
        TRY(counters_schedule_set(counting->counters, set, error));
    TRY(update_aggregator(counting, error));
    multiplexing_schedule(&counting->multiplexing, began_ns, clock_now_ns());
    return 0;
}

int counting_wait(struct counting *counting, uint64_t deadline_ns, tly_error *error)
{
    struct multiplexing *multiplexing = &counting->multiplexing;
    struct slice_timer *slice_timer = &counting->slice_timer;
    if (!multiplexing->due_ns && counters_may_wait(counting->counters))
        multiplexing_schedule(multiplexing, counting->target.started_ns,
                              counting->target.started_ns);
    for (;;) {
        uint64_t wake_ns = clock_sooner(
            deadline_ns, clock_sooner(rusage_look(counting->rusage), multiplexing->due_ns));
        struct pollfd waits[1 + DESCENDANTS_MOST_RINGS] = {{.fd = -1}};
        if (slice_timer->counters.count)
            waits[0] = slice_timer->overflows;
        size_t rings = descendants_waits(&counting->descendants, waits + 1);
        int wake = target_wait(&counting->target, wake_ns, waits, 1 + rings, error);
        if (wake != TARGET_DEADLINE && wake != TARGET_READY)
            return wake;
        uint64_t now_ns = clock_now_ns();
        if (wake == TARGET_READY)
            descendants_drain(&counting->descendants, waits + 1, &counting->target);
        if (waits[0].revents || (multiplexing->due_ns && now_ns >= multiplexing->due_ns))
            TRY(counting_look(counting, error));
        if (deadline_ns && now_ns >= deadline_ns)
            return TARGET_DEADLINE;
    }
}

/* Whichever meter counted, it has missed that work. */
static void note_background(struct counting *counting)
{
    ARRAY_EACH (subtotal, &counting->subtotals) {
        const struct event *event = &counting->events->events.items[subtotal->event];
        bool is_uncore = event->parts.count && event->parts.items->is_uncore;
        if (subtotal->status == TLY_COUNTED && event->meaning != EVENT_ELAPSED_TIME && !is_uncore)
            plan_add_note(counters_plan(counting->counters), &subtotal->reason,
                          PARTIAL_REASON NOTE_BACKGROUND);
    }
}

static int read_meters(struct counting *counting, bool is_last, tly_error *error)
{
    descendants_drain(&counting->descendants, NULL, &counting->target);
    HOLD_OFF_FORKS;
    counting->subtotals.count = 0;
    ARRAY_EACH (meter, &counting->meters)
        TRY((*meter)->read(*meter, is_last, &counting->subtotals, error));
    if (counting->target.has_background)
        note_background(counting);
    return update_aggregator(counting, error);
}

int counting_read(struct counting *counting, tly_error *error)
{
    return counting->is_finished ? 0 : read_meters(counting, false, error);
}

int counting_finish(struct counting *counting, tly_error *error)
{
    if (counting->is_finished)
        return 0;
    counting->is_finished = true;
    /* A thread's counters stop with it, and stopping thousands one by one would take longer than
     * reading them. Those of a CPU would go on to count our own work. */
    if (!counting->target.ids.count)
        TRY(counters_switch(counting->counters, false, error));
    descendants_drain(&counting->descendants, NULL, &counting->target);
    if (counting->target.ended_ns)
        target_await_background(&counting->target, counting->is_background_running,
                                counting->background_context);
    TRY(target_finish(&counting->target, error));
    return read_meters(counting, true, error);
}

void counting_close(struct counting *counting)
{
    target_finish(&counting->target, NULL);
    slice_timer_close(&counting->slice_timer);
    descendants_close(&counting->descendants);
    while (counting->meters.count) {
        struct meter *meter = counting->meters.items[--counting->meters.count];
        meter->close(meter);
    }
    target_close(&counting->target);
    array_free(&counting->meters);
    array_free(&counting->subtotals);
    multiplexing_free(&counting->multiplexing);
    aggregator_free(&counting->aggregator);
}
