#include "count/self/own_thread.h"

#include "base/scope.h"
#include "count/multiplex/estimate.h"
#include "count/rusage.h"
#include "os/clock.h"
#include "os/process/signals.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static int stand_in_field(const struct own_thread *own, size_t index)
{
    const struct event *event = &own->plan.events->events.items[index];
    int field = rusage_field_of(event);
    bool is_needed = rusage_alone_counts(event) || plan_was_refused(&own->plan, index);
    return is_needed && field != USAGE_PEAK_BYTES ? field : -1;
}

static int open_instance(struct own_thread *own, tly_error *error)
{
    TRY(instance_open(&own->instance, &own->plan, &(struct attach_point){.cpu = -1},
                      (struct instance_options){.must_have_room = true}, error));
    return fast_read_open(&own->fast_read, own->instance, &own->plan, error);
}

int own_thread_open(struct own_thread *own, const struct event_list *events, tly_error *error)
{
    *own = (struct own_thread){.tid = gettid(), .token = self_take_token()};
    if (events->events.count > OWN_THREAD_MOST_EVENTS)
        return FAIL(error, E2BIG, "a thread can count at most %d events of its own",
                    OWN_THREAD_MOST_EVENTS);
    TRY(plan_make(&own->plan, events, (struct plan_options){0}, error));
    ARRAY_EACH (spec, &own->plan.specs) {
        if (spec->part->is_uncore || spec->covers_some_cores) {
            int code = FAIL(error, EINVAL, "%s is not counted on every core",
                            events->events.items[spec->event].name);
            error_hint(error, "name the thread or its CPUs in tly_options");
            return code;
        }
        if (spec->part->is_core)
            pmu_register_request(&spec->attr);
    }
    TRY(open_instance(own, error));
    for (size_t i = 0; i < events->events.count; i++) {
        int field = stand_in_field(own, i);
        own->usage_fields |= field >= 0 ? 1U << field : 0;
    }
    return 0;
}

int own_thread_reopen(struct own_thread *own, tly_error *error)
{
    fast_read_close(&own->fast_read);
    AUTO_FREE struct instance *old = TAKE(own->instance);
    instance_retire(old, &own->plan);
    TRY(open_instance(own, error));
    for (size_t i = 0; i < own->plan.specs.count; i++) {
        struct counter *counter = &own->instance->counters[i];
        counter->carried = counter_reading(&old->counters[i]);
        if (old->counters[i].status != TLY_COUNTED) {
            counter->status = old->counters[i].status;
            counter->reason = old->counters[i].reason;
        }
    }
    return 0;
}

/* A reader waits out the change, so no signal handler may interrupt it. */
static int switch_rusage(struct own_thread *own, bool is_on)
{
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    __atomic_add_fetch(&own->changes, 1, __ATOMIC_SEQ_CST);
    struct usage now = {0};
    int code = own->usage_fields ? usage_of_thread(own->tid, own->usage_fields, &now) : 0;
    /* Either way, the new base is the present less the old one. */
    for (int i = 0; i < USAGE_FIELDS; i++)
        own->usage_base[i] = now.of[i] - MIN(now.of[i], own->usage_base[i]);
    own->elapsed_base = clock_now_ns() - own->elapsed_base;
    own->is_on = is_on;
    __atomic_add_fetch(&own->changes, 1, __ATOMIC_SEQ_CST);
    return code;
}

int own_thread_switch_counters(struct own_thread *own, bool is_on)
{
    if (!is_on) {
        own->may_checkpoint = false;
        checkpoints_drop(own->fast_read.checkpoints);
    }
    TRY(instance_switch(own->instance, &own->plan, is_on));
    own->may_checkpoint = is_on;
    return 0;
}

int own_thread_start_afresh(struct own_thread *own)
{
    struct fast_read former_fast_read = EXCHANGE(own->fast_read, (struct fast_read){0});
    struct instance *former_instance = TAKE(own->instance);
    int code = open_instance(own, NULL) ?: instance_switch(own->instance, &own->plan, true);
    if (code < 0) {
        former_fast_read = EXCHANGE(own->fast_read, former_fast_read);
        former_instance = EXCHANGE(own->instance, former_instance);
    }
    fast_read_close(&former_fast_read);
    instance_close(former_instance, &own->plan);
    return code;
}

int own_thread_switch(struct own_thread *own, bool is_on, tly_error *error)
{
    int code = is_on ? switch_rusage(own, true) ?: own_thread_switch_counters(own, true)
                     : own_thread_switch_counters(own, false) ?: switch_rusage(own, false);
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot %s counting", is_on ? "start" : "stop") : 0;
}

enum rusage_outcome {
    RUSAGE_READ,
    RUSAGE_GONE, /* but for the elapsed time */
    RUSAGE_TORN
};

static enum rusage_outcome read_rusage(const struct own_thread *own, struct usage *usage,
                                       uint64_t *elapsed_ns)
{
    for (;;) {
        unsigned changes = __atomic_load_n(&own->changes, __ATOMIC_ACQUIRE);
        struct usage now = {0};
        bool is_read = !own->is_on || !own->usage_fields ||
                       usage_of_thread(own->tid, own->usage_fields, &now) == 0;
        for (int i = 0; i < USAGE_FIELDS; i++) {
            uint64_t base = own->usage_base[i];
            usage->of[i] = own->is_on ? now.of[i] - MIN(now.of[i], base) : base;
        }
        *elapsed_ns = own->is_on ? clock_now_ns() - own->elapsed_base : own->elapsed_base;
        if (changes % 2 == 0 && changes == __atomic_load_n(&own->changes, __ATOMIC_SEQ_CST))
            return is_read ? RUSAGE_READ : RUSAGE_GONE;
        /* A child of fork lacks the thread that would finish the change. */
        if (!own_thread_is_original(own))
            return RUSAGE_TORN;
    }
}

static void read_subtotals(struct own_thread *own, struct subtotal *subtotals)
{
    const struct event_list *events = own->plan.events;
    bool is_here[OWN_THREAD_MOST_EVENTS];
    instance_read(own->instance, &own->plan, subtotals, is_here);
    struct usage usage;
    uint64_t elapsed_ns;
    enum rusage_outcome outcome = read_rusage(own, &usage, &elapsed_ns);
    for (size_t i = 0; i < events->events.count; i++) {
        int field = own->usage_fields ? stand_in_field(own, i) : -1;
        struct subtotal counted = {i, .status = TLY_COUNTED, .source = TLY_SOURCE_SOFTWARE};
        if (outcome == RUSAGE_TORN)
            subtotal_add_status(&counted, TLY_NOT_COUNTED,
                                "the process forked during tly_start or tly_stop");
        if (field >= 0) {
            counted.source = TLY_SOURCE_RUSAGE;
            counted.reading.raw = usage.of[field];
            if (outcome == RUSAGE_GONE)
                subtotal_add_status(&counted, TLY_NOT_COUNTED, "the thread ended without tly_stop");
            subtotals[i] = counted;
        } else if (events->events.items[i].meaning == EVENT_ELAPSED_TIME) {
            counted.reading.raw = elapsed_ns;
            subtotals[i] = counted;
        } else if (!is_here[i]) {
            subtotals[i] = subtotal_of_absent(&events->events.items[i], i);
        }
        subtotals[i].split = SPLIT_OF(SPLIT_NONE);
    }
}

void own_thread_read(struct own_thread *own, struct subtotal *subtotals)
{
    struct checkpoints *checkpoints = own->fast_read.checkpoints;
    unsigned changes = __atomic_load_n(&own->changes, __ATOMIC_ACQUIRE);
    bool sets_checkpoints = self_token == own->token && checkpoints->is_original &&
                            own->may_checkpoint && checkpoints_prepare(checkpoints);
    uint64_t floors[OWN_THREAD_MOST_EVENTS];
    checkpoints_note_floors(checkpoints, floors);
    read_subtotals(own, subtotals);
    checkpoints_apply_floors(checkpoints, floors, subtotals);
    if (!sets_checkpoints)
        return;
    checkpoints_set(checkpoints, subtotals, own->elapsed_base);
    /* Another thread, or a signal handler, may have stopped the counters meanwhile. */
    if (!own->may_checkpoint || LOAD(own->changes) != changes)
        checkpoints_drop(checkpoints);
}

void own_thread_close(struct own_thread *own)
{
    fast_read_close(&own->fast_read);
    instance_close(own->instance, &own->plan);
    plan_free(&own->plan);
}
