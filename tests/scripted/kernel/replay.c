#include "scripted/kernel/replay.h"

#include "base/random.h"
#include "base/scope.h"
#include "count/perf/counters.h"
#include "metric/metric.h"
#include "os/clock.h"
#include "scripted/kernel/script.h"
#include "support/test.h"

#include <pthread.h>
#include <string.h>
#include <tallyho.h>

enum {
    COUNTERS = 6,
    TICK_MS = 4,
    STEPS_PER_MS = 10,
    STEP_NS = NS_PER_MS / STEPS_PER_MS,
    FIRST_CONFIG = 0x100
};

struct player {
    const trace_rows *trace;
    size_t event_count;
    const char *way, *names;
    replayed_list *results;
    size_t step;
};

static bool plays(const struct player *player, const char *way)
{
    return !strcmp(player->way, way);
}

static bool is_hardware(const struct scripted_event *event)
{
    return event->attr.type == PERF_TYPE_RAW;
}

static size_t counters_for(const struct scripted_event *leader)
{
    size_t members = 0;
    ARRAY_EACH (other, &script.events)
        members += (*other)->is_open && (*other)->leader == leader && is_hardware(*other);
    return members;
}

static int refuse_seventh(struct scripted_event *event)
{
    /* The trials, on the calling thread, see their group run. */
    event->running_ns = event->attr.read_format == PERF_FORMAT_TOTAL_TIME_RUNNING;
    return counters_for(event->leader) < COUNTERS ? 0 : -EINVAL;
}

/* The enabled groups that need counters, and how many each needs. */
struct queue {
    const struct scripted_event *leaders[REPLAY_MOST_EVENTS];
    size_t needs[REPLAY_MOST_EVENTS], count;
};

/* The kernel gives counters to groups in order until one fails, and moves on by one each tick. */
static bool has_counters(const struct player *player, const struct queue *queue,
                         const struct scripted_event *event)
{
    bool are_taken =
        plays(player, "taken") && player->step > player->trace->count * STEPS_PER_MS / 2;
    size_t tick = player->step / STEPS_PER_MS / TICK_MS, busy = are_taken ? COUNTERS / 2 : 0;
    for (size_t i = tick; is_hardware(event) && i < tick + queue->count; i++) {
        busy += queue->needs[i % queue->count];
        if (queue->leaders[i % queue->count] == event->leader)
            break;
    }
    return busy <= COUNTERS;
}

/* False at the end of the trace. */
static bool play(struct player *player, size_t steps)
{
    struct scripted_event *open[2 * REPLAY_MOST_EVENTS];
    struct queue queue = {0};
    size_t open_count = 0, end = player->trace->count * STEPS_PER_MS;
    ARRAY_EACH (each, &script.events) {
        if (!(*each)->is_open || !(*each)->leader->is_enabled)
            continue;
        open[open_count++] = *each;
        if ((*each)->leader == *each && is_hardware(*each)) {
            queue.leaders[queue.count] = *each;
            queue.needs[queue.count++] = counters_for(*each);
        }
    }
    for (; steps && player->step < end; steps--, player->step++) {
        const struct trace_row *row = &player->trace->items[player->step / STEPS_PER_MS];
        size_t part = player->step % STEPS_PER_MS;
        for (size_t i = 0; i < open_count; i++) {
            open[i]->enabled_ns += STEP_NS;
            if (!has_counters(player, &queue, open[i]))
                continue;
            uint64_t count = row->counts[open[i]->attr.config % REPLAY_COLUMNS];
            open[i]->running_ns += STEP_NS;
            open[i]->value += count * (part + 1) / STEPS_PER_MS - count * part / STEPS_PER_MS;
        }
    }
    return player->step < end;
}

/* The truth and perf's figure, from that millisecond to the present. */
static struct replayed work_out_others(const struct player *player, size_t event, size_t first_ms)
{
    double truth = 0, seen = 0, seen_ms = 0;
    size_t end_ms = player->step / STEPS_PER_MS;
    for (size_t ms = first_ms; ms < end_ms; ms++) {
        double count = (double)player->trace->items[ms].counts[event % REPLAY_COLUMNS];
        bool has_counter = (event + ms / TICK_MS) % player->event_count < COUNTERS;
        truth += count;
        seen += has_counter * count;
        seen_ms += has_counter;
    }
    return (struct replayed){truth,
                             .by_kernel = seen * (double)(end_ms - first_ms) / MAX(seen_ms, 1)};
}

static void add_count(struct player *player, const tly_count *count, size_t first_ms)
{
    if (count->status != TLY_ESTIMATED)
        return;
    assert_true(count->raw <= count->low && count->low <= count->value &&
                count->value < count->high);
    struct replayed result =
        work_out_others(player, strtoul(count->event + 1, NULL, 16) - FIRST_CONFIG, first_ms);
    result.value = (double)count->value;
    result.low = (double)count->low;
    result.high = (double)count->high;
    assert_true(!result.truth || ARRAY_PUSH(player->results, result));
}

static void add_ratio(struct player *player, const struct row *row, size_t event)
{
    struct replayed by = work_out_others(player, event - 1, 0),
                    of = work_out_others(player, event, 0);
    assert_int_equal(row->count.status, TLY_ESTIMATED);
    assert_true(ARRAY_PUSH(player->results,
                           (struct replayed){of.truth / by.truth, row->real, row->real_low,
                                             row->real_high, of.by_kernel / by.by_kernel}));
}

static void add_interval(struct player *player, struct counting *counting, size_t first_ms)
{
    AUTO(array_free) row_list rows = {0};
    assert_ok(counting_read(counting, &test_error));
    assert_ok(aggregator_interval(&counting->aggregator, player->step, &rows, &test_error));
    ARRAY_EACH (row, &rows)
        add_count(player, &row->count, first_ms);
}

/* Looks come a little late, as they do under a real timer. */
static void play_with_looks(struct player *player, struct counting *counting)
{
    enum {
        INTERVAL_MS = 100,
        INTERVAL_STEPS = INTERVAL_MS * STEPS_PER_MS
    };
    for (size_t due = 0;;) {
        if (player->step == due)
            due += 1 + (counting->multiplexing.round.count ? NS_PER_MS
                                                           : counting->multiplexing.pace_ns) /
                           STEP_NS;
        if (!play(player, MIN(due - player->step, INTERVAL_STEPS - player->step % INTERVAL_STEPS)))
            return;
        if (player->step == due)
            assert_ok(counting_multiplex(counting, &test_error));
        if (plays(player, "intervals") && player->step % INTERVAL_STEPS == 0)
            add_interval(player, counting, player->step / STEPS_PER_MS - INTERVAL_MS);
    }
}

static void plan_ratios(struct player *player, struct metrics *metrics, struct event_list *events)
{
    const char *texts[REPLAY_MOST_EVENTS / 2];
    for (size_t i = 0; i < player->event_count / 2; i++)
        texts[i] = intern_format(&events->storage, "r%zx/r%zx", FIRST_CONFIG + 2 * i + 1,
                                 FIRST_CONFIG + 2 * i);
    AUTO(catalog_free) struct catalog catalog = {0};
    struct metrics_request request = {texts, player->event_count / 2, &catalog};
    assert_ok(metrics_plan(metrics, &request, events, &test_error));
}

static void play_to_command(struct player *player)
{
    AUTO(event_list_free) struct event_list events = {0};
    AUTO(metrics_free) struct metrics metrics = {0};
    assert_ok(event_list_parse(&events, player->names, NULL, &test_error));
    if (plays(player, "ratios"))
        plan_ratios(player, &metrics, &events);
    pid_t self = gettid();
    struct target_spec spec = {TARGET_THREADS, .ids = {&self, 1}};
    struct counting_options options = {
        .multiplexing.mode = plays(player, "kernel") ? MULTIPLEX_BY_KERNEL : MULTIPLEX_SLICED};
    AUTO(counting_close) struct counting counting = {0};
    assert_ok(counting_open(&counting, &events, &spec, options, &test_error));
    uint64_t seed = player->trace->count + player->event_count;
    multiplexing_free(&counting.multiplexing);
    assert_true(multiplexing_start(&counting.multiplexing, options.multiplexing,
                                   counting.counters->plan.sets, random_next(&seed)));
    assert_ok(counting_start(&counting, &test_error));
    play_with_looks(player, &counting);
    AUTO(array_free) row_list rows = {0};
    assert_ok(counting_finish(&counting, &test_error));
    assert_ok(aggregator_totals(&counting.aggregator, &rows, &test_error));
    assert_ok(metrics_add_rows(&metrics, &rows, &test_error));
    for (size_t i = 0; i < metrics.list.count; i++)
        add_ratio(player, &rows.items[events.events.count + i], 2 * i + 1);
    for (size_t i = 0; i < rows.count && !metrics.list.count && !plays(player, "intervals"); i++)
        add_count(player, &rows.items[i].count, 0);
}

static void play_to_session(struct player *player)
{
    tly_count counts[REPLAY_MOST_EVENTS];
    tly_session *session = tly_open(player->names, NULL);
    assert_ok(tly_start(session));
    for (bool goes_on = true; goes_on;) {
        goes_on = play(player, plays(player, "once") ? SIZE_MAX : 10 * STEPS_PER_MS);
        assert_ok(tly_read(session, counts, player->event_count));
    }
    for (size_t i = 0; i < player->event_count; i++)
        add_count(player, &counts[i], 0);
    tly_close(session);
}

static void add_region_count(const tly_region *region, const tly_count *count, void *player)
{
    if (region->tid == gettid())
        add_count(player, count, 0);
}

/* A thread's counters close at its end. */
static void *play_to_region(void *context)
{
    struct player *player = context;
    tly_regions_collect(player->names, NULL);
    for (bool goes_on = true; goes_on;) {
        tly_region_begin("millisecond");
        goes_on = play(player, STEPS_PER_MS);
        tly_region_end("millisecond");
    }
    tly_regions_read(add_region_count, player);
    return NULL;
}

void replay(const trace_rows *trace, size_t event_count, const char *way, replayed_list *results)
{
    script_reset(NULL);
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_open = refuse_seventh;
    char names[8 * REPLAY_MOST_EVENTS], *end = names;
    for (size_t i = 0; i < event_count; i++)
        end += sprintf(end, "%sr%zx", i ? "," : "", FIRST_CONFIG + i);
    struct player player = {trace, event_count, way, names, results};
    if (plays(&player, "region")) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, play_to_region, &player), 0);
        pthread_join(thread, NULL);
    } else if (plays(&player, "session") || plays(&player, "once")) {
        play_to_session(&player);
    } else {
        play_to_command(&player);
    }
}
