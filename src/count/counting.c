#include "count/counting.h"

#include "base/scope.h"
#include "count/perf/counters.h"
#include "count/rusage.h"
#include "os/clock.h"

void *counting_add_meter(struct counting *counting, const struct meter_ops *ops)
{
    AUTO_FREE struct meter *meter = calloc(1, ops->size);
    if (!meter || !ARRAY_PUSH(&counting->meters, meter))
        return NULL;
    *meter = (struct meter){ops, counting, PTHREAD_MUTEX_INITIALIZER};
    return TAKE(meter);
}

static int open_multiplexing(struct counting *counting, tly_error *error)
{
    struct multiplex_options options = counting->options.multiplexing;
    struct plan *plan = &counting->counters->plan;
    unsigned sets = options.mode == MULTIPLEX_SLICED ? plan->sets : 0;
    options.period = sets ? options.period : 0;
    if (!multiplexing_start(&counting->multiplexing, options, sets, clock_now_ns()))
        return FAIL_MEMORY(error);
    if (options.period)
        TRY(slice_timer_open(&counting->slice_timer, plan, &counting->target, error));
    counting->multiplexing.hears_overflows = counting->slice_timer.counters.count;
    return 0;
}

int counting_open_target(struct counting *counting, const struct event_list *events,
                         const struct target_spec *spec, struct counting_options options,
                         tly_error *error)
{
    *counting = (struct counting){events, options, .aggregator.events = events};
    size_t count = events->events.count;
    if (!count || count > MOST_EVENTS)
        return FAIL(error, EINVAL, "give from 1 to %d events, not %zu", MOST_EVENTS, count);
    return target_open(&counting->target, spec, error);
}

int counting_open(struct counting *counting, const struct event_list *events,
                  const struct target_spec *spec, struct counting_options options, tly_error *error)
{
    TRY(counting_open_target(counting, events, spec, options, error));
    if (split_is_by_task(options.split))
        target_try_following(&counting->target);
    bool needs_counters = false, needs_rusage = false;
    ARRAY_EACH (event, &events->events) {
        needs_counters |= event->parts.count > 0;
        needs_rusage |= rusage_alone_counts(event) || rusage_field_of(event) >= 0;
    }
    TRY(needs_counters ? counters_open(counting, error) ?: open_multiplexing(counting, error) : 0);
    TRY(needs_rusage ? rusage_open(counting, error) : 0);
    descendants_open(&counting->descendants, &counting->target, needs_counters);
    return 0;
}

int counting_start(struct counting *counting, tly_error *error)
{
    TRY(target_follow(&counting->target, error));
    /* The perf_event meter is the first. It starts last, so as not to count the others' work. */
    for (size_t i = counting->meters.count; i--;) {
        struct meter *meter = counting->meters.items[i];
        TRY(meter->ops->start ? meter->ops->start(meter, error) : 0);
    }
    return target_start(&counting->target, error);
}

int counting_enable(struct counting *counting, pid_t tid, bool is_on, tly_error *error)
{
    ARRAY_EACH (meter, &counting->meters)
        if ((*meter)->ops->enable)
            TRY((*meter)->ops->enable(*meter, tid, is_on, error));
    return 0;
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

int counting_multiplex(struct counting *counting, tly_error *error)
{
    HOLD_OFF_FORKS;
    uint64_t began_ns = clock_now_ns();
    bool has_overflowed = slice_timer_has_overflowed(&counting->slice_timer);
    struct meter *meter = &counting->counters->meter;
    counting->subtotals.count = 0;
    TRY(meter->ops->read(meter, false, &counting->subtotals, error));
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
    if (!multiplexing->due_ns && counting->counters && counters_may_wait(counting->counters))
        multiplexing_schedule(multiplexing, counting->target.started_ns,
                              counting->target.started_ns);
    for (;;) {
        uint64_t wake_ns = clock_sooner(deadline_ns, multiplexing->due_ns);
        ARRAY_EACH (meter, &counting->meters)
            if ((*meter)->ops->poll)
                wake_ns = clock_sooner(wake_ns, (*meter)->ops->poll(*meter));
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
            TRY(counting_multiplex(counting, error));
        if (deadline_ns && now_ns >= deadline_ns)
            return TARGET_DEADLINE;
    }
}

/* Whichever meter counted, it has missed that work. */
static void note_background(struct counting *counting)
{
    ARRAY_EACH (subtotal, &counting->subtotals) {
        const struct event *event = &counting->events->events.items[subtotal->event];
        if (subtotal->status == TLY_COUNTED && event->meaning != EVENT_ELAPSED_TIME &&
            !event_is_uncore(event))
            subtotal->reason =
                reason_join(&counting->reasons, subtotal->reason, PARTIAL_REASON NOTE_BACKGROUND);
    }
}

static int read_meters(struct counting *counting, bool is_last, tly_error *error)
{
    descendants_drain(&counting->descendants, NULL, &counting->target);
    HOLD_OFF_FORKS;
    counting->subtotals.count = 0;
    ARRAY_EACH (meter, &counting->meters)
        TRY((*meter)->ops->read(*meter, is_last, &counting->subtotals, error));
    if (counting->amend)
        TRY(counting->amend(counting->amend_context, is_last, &counting->subtotals, error));
    if (counting->target.has_background)
        note_background(counting);
    return update_aggregator(counting, error);
}

int counting_read(struct counting *counting, tly_error *error)
{
    return counting->is_finished ? 0 : read_meters(counting, false, error);
}

static bool has_running_tasks(void *context)
{
    struct counting *counting = context;
    ARRAY_EACH (meter, &counting->meters)
        if ((*meter)->ops->has_running_tasks)
            return (*meter)->ops->has_running_tasks(*meter);
    return descendants_are_running(&counting->descendants);
}

int counting_finish(struct counting *counting, tly_error *error)
{
    if (counting->is_finished)
        return 0;
    counting->is_finished = true;
    /* A thread's counters stop with it, and stopping thousands one by one would take longer than
     * reading them. Those of a CPU would go on to count our own work. */
    if (!counting->target.ids.count)
        TRY(counting_enable(counting, -1, false, error));
    descendants_drain(&counting->descendants, NULL, &counting->target);
    if (counting->target.ended_ns)
        target_await_background(&counting->target, has_running_tasks, counting);
    TRY(target_finish(&counting->target, error));
    return read_meters(counting, true, error);
}

void counting_close(struct counting *counting)
{
    target_finish(&counting->target, NULL);
    slice_timer_close(&counting->slice_timer);
    descendants_close(&counting->descendants);
    ARRAY_EACH (meter, &counting->meters) {
        if ((*meter)->ops->close)
            (*meter)->ops->close(*meter);
        free(*meter);
    }
    target_close(&counting->target);
    array_free(&counting->meters);
    array_free(&counting->subtotals);
    intern_free(&counting->reasons);
    multiplexing_free(&counting->multiplexing);
    aggregator_free(&counting->aggregator);
}
