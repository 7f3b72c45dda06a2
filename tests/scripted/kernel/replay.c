#include "scripted/kernel/replay.h"

#include "base/random.h"
#include "base/scope.h"
#include "count/counting.h"
#include "os/clock.h"
#include "scripted/kernel/script.h"
#include "support/test.h"

enum {
    COUNTERS = 6,
    TICK_MS = 4,
    STEPS_PER_MS = 10
};

static bool is_hardware(const struct scripted_event *event)
{
    return event->attr.type == PERF_TYPE_RAW;
}

static int refuse_seventh(struct scripted_event *event)
{
    size_t members = 0;
    ARRAY_EACH (other, &script.events)
        members += (*other)->leader == event->leader && is_hardware(*other);
    /* The trials, on the calling thread, see their group run. */
    event->running_ns = event->tid == 0;
    return members < COUNTERS ? 0 : -EINVAL;
}

static void play_step(const trace_rows *trace, size_t step)
{
    size_t busy = 0, part = step % STEPS_PER_MS;
    ARRAY_EACH (each, &script.events) {
        struct scripted_event *event = *each;
        if (!event->is_open || !event->leader->is_enabled)
            continue;
        event->enabled_ns += NS_PER_MS / STEPS_PER_MS;
        event->running_ns += NS_PER_MS / STEPS_PER_MS;
        uint64_t count =
            trace->items[step / STEPS_PER_MS].counts[event->attr.config % REPLAY_COLUMNS];
        event->value += count * (part + 1) / STEPS_PER_MS - count * part / STEPS_PER_MS;
        busy += is_hardware(event);
    }
    assert_true(busy <= COUNTERS);
}

static void work_out_others(const trace_rows *trace, size_t event, size_t event_count,
                            struct replayed *result)
{
    double seen = 0, seen_ms = 0;
    for (size_t ms = 0; ms < trace->count; ms++) {
        double count = (double)trace->items[ms].counts[event % REPLAY_COLUMNS];
        bool has_counter = (event + ms / TICK_MS) % event_count < COUNTERS;
        result->truth += count;
        seen += has_counter * count;
        seen_ms += has_counter;
    }
    result->by_kernel = seen * (double)trace->count / MAX(seen_ms, 1);
}

void replay(const trace_rows *trace, size_t event_count, struct replayed *results)
{
    script_reset(NULL);
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_open = refuse_seventh;
    AUTO(event_list_free) struct event_list events = {0};
    for (size_t i = 0; i < event_count; i++)
        assert_ok(event_list_parse(&events, intern_format(&events.storage, "r%zx", 0x100 + i), NULL,
                                   &test_error));
    pid_t self = gettid();
    struct target_spec spec = {TARGET_THREADS, .ids = {&self, 1}};
    AUTO(counting_close) struct counting counting = {0};
    assert_ok(counting_open(&counting, &events, NULL, &spec,
                            (struct counters_options){.turns.mode = TURNS_SHORT}, &test_error));
    uint64_t seed = trace->count + event_count;
    turns_free(&counting.turns);
    assert_true(turns_start(&counting.turns, (struct turn_options){TURNS_SHORT},
                            counters_sets(counting.counters), random_next(&seed)));
    assert_ok(counting_start(&counting, &test_error));
    /* Turns take a little over a millisecond, as they do under a real timer. */
    for (size_t step = 0, turn_ends = STEPS_PER_MS; step < trace->count * STEPS_PER_MS; step++) {
        if (step == turn_ends) {
            assert_ok(counting_change_turn(&counting, &test_error));
            turn_ends += STEPS_PER_MS + 1;
        }
        play_step(trace, step);
    }
    AUTO(array_free) row_list rows = {0};
    assert_ok(counting_finish(&counting, &test_error));
    assert_ok(ledger_totals(&counting.ledger, &rows, &test_error));
    for (size_t i = 0; i < event_count; i++) {
        results[i] = (struct replayed){.ours = rows.items[i].count};
        work_out_others(trace, i, event_count, &results[i]);
    }
}
