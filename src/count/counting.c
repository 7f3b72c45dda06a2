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

static int open_turns(struct counting *counting, struct turn_options options, tly_error *error)
{
    struct plan *plan = counters_plan(counting->counters);
    unsigned sets = options.mode == TURNS_SHORT ? plan->sets : 0;
    options.period = sets ? options.period : 0;
    if (!turns_start(&counting->turns, options, sets, clock_now_ns()))
        return FAIL_MEMORY(error);
    if (options.period)
        TRY(pacer_open(&counting->pacer, plan, &counting->target, error));
    counting->turns.hears_overflows = counting->pacer.counters.count;
    return 0;
}

int counting_open(struct counting *counting, const struct event_list *events, const bool *elsewhere,
                  const struct target_spec *spec, struct counters_options options, tly_error *error)
{
    *counting =
        (struct counting){.events = events, .is_held = options.is_held, .ledger.events = events};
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
    TRY(open_turns(counting, options.turns, error));
    code = accounts_open(&counting->accounts, events, target, options.split, error);
    if (counting->accounts)
        counting_add_meter(counting, accounts_meter(counting->accounts), error);
    TRY(code);
    for (size_t i = 0; i < count; i++)
        if (wanted[i] && accounts_alone_count(&events->events.items[i]))
            accounts_take(counting->accounts, i);
    counting->accounts_may_stand_in = !options.follows_tasks;
    descendants_open(&counting->descendants, target,
                     counters_plan(counting->counters)->slots.count);
    counting->is_background_running = descendants_are_running;
    counting->background_context = &counting->descendants;
    return 0;
}

int counting_start(struct counting *counting, tly_error *error)
{
    TRY(target_follow(&counting->target, error));
    for (size_t i = 0; i < counting->events->events.count && counting->accounts_may_stand_in; i++)
        if (counters_was_refused(counting->counters, i) && accounts_take(counting->accounts, i))
            counters_give_up(counting->counters, i);
    if (!counting->is_held)
        TRY(accounts_switch(counting->accounts, true, error));
    TRY(counters_start(counting->counters, error));
    return target_start(&counting->target, error);
}

int counting_switch(struct counting *counting, bool is_on, tly_error *error)
{
    TRY(counters_switch(counting->counters, is_on, error));
    return accounts_switch(counting->accounts, is_on, error);
}

static uint64_t progress_of(const struct counting *counting)
{
    const struct turns *turns = &counting->turns;
    uint64_t progress = 0;
    ARRAY_EACH (tally, &counting->tallies) {
        const struct reading *reading = &tally->reading;
        if (turns->options.period)
            progress += tally->event == turns->options.pacing_event ? reading->raw : 0;
        else if (turns->round.count)
            progress += reading->enabled_ns;
        else if (reading->running_ns) /* a set that waits for its rerun has never run */
            progress += reading_waiting_ns(reading);
    }
    return progress;
}

static int update_ledger(struct counting *counting, tly_error *error)
{
    return ledger_update(&counting->ledger, &counting->tallies,
                         turns_are_shuffled(&counting->turns), error);
}

int counting_look(struct counting *counting, tly_error *error)
{
    HOLD_OFF_FORKS;
    uint64_t began_ns = clock_now_ns();
    bool has_overflowed = pacer_has_overflowed(&counting->pacer);
    struct meter *meter = counters_meter(counting->counters);
    counting->tallies.count = 0;
    TRY(meter->read(meter, false, &counting->tallies, error));
    unsigned set = turns_next(&counting->turns, progress_of(counting), has_overflowed);
    if (set)
        TRY(counters_give_turn(counting->counters, set, error));
    TRY(update_ledger(counting, error));
    turns_schedule(&counting->turns, began_ns, clock_now_ns());
    return 0;
}

int counting_wait(struct counting *counting, uint64_t deadline_ns, tly_error *error)
{
    struct turns *turns = &counting->turns;
    struct pacer *pacer = &counting->pacer;
    if (!turns->due_ns && counters_may_wait(counting->counters))
        turns_schedule(turns, counting->target.started_ns, counting->target.started_ns);
    for (;;) {
        uint64_t wake_ns = clock_sooner(
            deadline_ns, clock_sooner(accounts_look(counting->accounts), turns->due_ns));
        struct pollfd waits[1 + DESCENDANTS_MOST_RINGS] = {{.fd = -1}};
        if (pacer->counters.count)
            waits[0] = pacer->overflows;
        size_t rings = descendants_waits(&counting->descendants, waits + 1);
        int wake = target_wait(&counting->target, wake_ns, waits, 1 + rings, error);
        if (wake != TARGET_DEADLINE && wake != TARGET_READY)
            return wake;
        uint64_t now_ns = clock_now_ns();
        if (wake == TARGET_READY)
            descendants_drain(&counting->descendants, waits + 1, &counting->target);
        if (waits[0].revents || (turns->due_ns && now_ns >= turns->due_ns))
            TRY(counting_look(counting, error));
        if (deadline_ns && now_ns >= deadline_ns)
            return TARGET_DEADLINE;
    }
}

/* Whichever meter counted, it has missed that work. */
static void note_background(struct counting *counting)
{
    ARRAY_EACH (tally, &counting->tallies) {
        const struct event *event = &counting->events->events.items[tally->event];
        bool is_uncore = event->parts.count && event->parts.items->is_uncore;
        if (tally->status == TLY_COUNTED && event->meaning != EVENT_ELAPSED_TIME && !is_uncore)
            plan_add_note(counters_plan(counting->counters), &tally->reason,
                          PARTIAL_REASON NOTE_BACKGROUND);
    }
}

static int read_meters(struct counting *counting, bool is_last, tly_error *error)
{
    descendants_drain(&counting->descendants, NULL, &counting->target);
    HOLD_OFF_FORKS;
    counting->tallies.count = 0;
    ARRAY_EACH (meter, &counting->meters)
        TRY((*meter)->read(*meter, is_last, &counting->tallies, error));
    if (counting->target.has_background)
        note_background(counting);
    return update_ledger(counting, error);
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
    pacer_close(&counting->pacer);
    descendants_close(&counting->descendants);
    while (counting->meters.count) {
        struct meter *meter = counting->meters.items[--counting->meters.count];
        meter->close(meter);
    }
    target_close(&counting->target);
    array_free(&counting->meters);
    array_free(&counting->tallies);
    turns_free(&counting->turns);
    ledger_free(&counting->ledger);
}
