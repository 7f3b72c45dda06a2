/* Planning and computing metrics, for CPUs and counts that the tests make up. */
#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "metric/metric.h"
#include "scripted/kernel/script.h"

#include <math.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices/"

static struct {
    struct catalog catalog;
    struct event_list events;
    struct metrics metrics;
    row_list rows;
} run;

static size_t counters, held_by_others;

static size_t size_of_group(const struct scripted_event *member)
{
    size_t size = 1;
    ARRAY_EACH (other, &script.events)
        size += *other != member && (*other)->is_open && (*other)->leader == member->leader;
    return size;
}

static int refuse_large_groups(struct scripted_event *event)
{
    return size_of_group(event) > counters ? -EINVAL : 0;
}

static int starve_crowded_groups(struct scripted_event *event)
{
    event->running_ns = size_of_group(event) + held_by_others <= counters;
    return 0;
}

static void forget_run(void)
{
    metrics_free(&run.metrics);
    event_list_free(&run.events);
    catalog_free(&run.catalog);
    array_free(&run.rows);
}

static int set_up(void **state)
{
    script_reset(state);
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_open = refuse_large_groups;
    script.on_read = starve_crowded_groups;
    counters = 8;
    held_by_others = 0;
    forget_run();
    run.catalog = (struct catalog){0};
    return 0;
}

static int try_plan(const char *text)
{
    forget_run();
    struct metrics_request request = {&text, 1, &run.catalog};
    return metrics_plan(&run.metrics, &request, &run.events, &test_error);
}

static void add_alias(const char *name, const char *terms)
{
    char path[128];
    snprintf(path, sizeof path, DEVICES "cpu/events/%s", name);
    script_file(path, terms);
}

/* As "{a,b}{c}d". */
static void assert_groups(const char *expected)
{
    char actual[512] = "", *end = actual;
    int group = 0;
    ARRAY_EACH (event, &run.events.events) {
        end = stpcpy(end, group && event->group != group ? "}" : "");
        end = stpcpy(end, !event->group ? "" : event->group == group ? "," : "{");
        end = stpcpy(end, event->name);
        group = event->group;
    }
    stpcpy(end, group ? "}" : "");
    assert_string_equal(actual, expected);
}

/* Gives each event of the run a row, and returns the first metric's. */
static const struct row *compute(const tly_count *counts, size_t count)
{
    assert_int_equal(count, run.events.events.count);
    run.rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct row row = {counts[i], run.events.events.items[i].meaning, .event = i,
                          .split = SPLIT_OF(SPLIT_NONE)};
        row.count.scale = run.events.events.items[i].scale;
        assert_true(ARRAY_PUSH(&run.rows, row));
    }
    assert_ok(metrics_add_rows(&run.metrics, &run.rows, &test_error));
    assert_int_equal(run.rows.count, count + run.metrics.list.count);
    return &run.rows.items[count];
}

#define COMPUTE(...)                                                                               \
    compute((const tly_count[]){__VA_ARGS__},                                                      \
            sizeof((tly_count[]){__VA_ARGS__}) / sizeof(tly_count))

static tly_count counted(uint64_t value)
{
    return (tly_count){.value = value, .status = TLY_COUNTED, .coverage = 1};
}

static tly_count estimated(uint64_t low, uint64_t value, uint64_t high)
{
    return (tly_count){
        .value = value, .status = TLY_ESTIMATED, .coverage = 0.5, .low = low, .high = high};
}

static void assert_values(const struct row *row, const double *expected, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_true(status_has_value(row[i].count.status));
        if (fabs(row[i].real - expected[i]) > 1e-9)
            fail_msg("%s is %g, not %g", row[i].count.event, row[i].real, expected[i]);
    }
}

#define ASSERT_VALUES(row, ...)                                                                    \
    assert_values(row, (const double[]){__VA_ARGS__},                                              \
                  sizeof((double[]){__VA_ARGS__}) / sizeof(double))

TEST(formulas_follow_perf_s_precedence)
{
    static const struct {
        const char *formula;
        double value;
    } cases[] = {
        {"cs + 2 * 3", 16},
        {"cs - 2 - 3", 5},
        {"cs / 2 / 5", 1},
        {"-cs * -.5e1", 50},
        {"cs % 4 + 1e-1", 2.1},
        {"min(cs, 3) + max(cs,30)", 33},
        {"d_ratio(cs, 4)", 2.5},
        {"cs > 1 + 8 & cs < 11", 1},
        {"cs | 1 ^ 1 & 0", 1},
        {"(cs | 1) ^ 1", 0},
        {"1 if cs < 5 else 2", 2},
        {"1 if cs < 5 else 2 if cs < 9 else 3", 3},
        {"context-switches-1*1", 9},
        {"context\\-switches + \"CS\"", 20},
        {"cs * #num_cpus_online", 20},
        {"cs if has_event(cs) else cycles", 10},
        {"cycles if has_event(no_such_thing) else cs", 10},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        assert_ok(try_plan(cases[i].formula));
        ASSERT_VALUES(COMPUTE(counted(10)), cases[i].value);
    }
    assert_ok(try_plan("half = cs / 2, per_second=half/duration_time"));
    ASSERT_VALUES(COMPUTE(counted(10), counted(500000000)), 5, 10);
}

TEST(bad_formulas_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"ipcc", "did you mean ipc"},
        {"a=cs +", "ends where it needs"},
        {"a=(cs", "needs ')'"},
        {"a=cs cs", "an operator at column 4"},
        {"a=cs if 1", "needs 'else'"},
        {"a=cylces/2", "did you mean cycles"},
        {"a=cs*#nothing", "no literal"},
        {"a=a+1", "no event is named 'a'"},
        {"a=cs,a=faults", "two metrics"},
        {"ipc,,cpi", "name is missing"},
        {"a=\"cs,faults\"", "single event"},
        {"a=", "ends where it needs"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        test_error = (tly_error){0};
        assert_true(try_plan(cases[i][0]) < 0);
        if (!strstr(test_error.hint, cases[i][1]))
            assert_contains(test_error.message, cases[i][1]);
    }
    static char deep[10000];
    memset(deep, '(', sizeof deep - 1);
    assert_int_equal(try_plan(deep), -E2BIG);
    for (char *at = stpcpy(deep, "cs"); at < deep + sizeof deep - 3;)
        at = stpcpy(at, "+1");
    assert_int_equal(try_plan(deep), -E2BIG);
}

TEST(a_metric_takes_the_worst_status_and_is_never_a_silent_zero)
{
    assert_ok(try_plan("ipc"));
    const struct row *row = COMPUTE(estimated(180, 200, 220), estimated(90, 100, 110));
    assert_int_equal(row->count.status, TLY_ESTIMATED);
    assert_true(row->real == 2 && row->real_low == 180.0 / 110 && row->real_high == 220.0 / 90);
    row = COMPUTE(counted(200), estimated(0, 100, 110));
    assert_true(row->real == 2 && row->real_low == row->real_high);
    row = COMPUTE(estimated(1, 2, 3), {.status = TLY_DENIED, .reason = "the cause"});
    assert_int_equal(row->count.status, TLY_DENIED);
    assert_string_equal(row->count.reason, "the cause");
    row = COMPUTE(counted(0), counted(0));
    assert_int_equal(row->count.status, TLY_NOT_COUNTED);
    assert_contains(row->count.reason, "divides");

    assert_ok(try_plan("a=cycles if has_event(no_such_thing) else 0"));
    assert_int_equal(COMPUTE(counted(1))->count.status, TLY_UNSUPPORTED);
    assert_ok(try_plan("a=cs*1e308*1e308"));
    assert_int_equal(COMPUTE(counted(1))->count.status, TLY_NOT_COUNTED);
}

TEST(a_metric_s_interval_holds_whenever_its_inputs_do)
{
    assert_ok(try_plan("max(cs - faults, 5) / faults if cs > 50 else -cs * (faults - 40)"));
    uint64_t seed = 7;
    for (int round = 0; round < 2000; round++) {
        tly_count seen[2], truth[2];
        for (int i = 0; i < 2; i++) {
            uint64_t low = 1 + random_below(&seed, 80), width = 1 + random_below(&seed, 20);
            seen[i] = estimated(low, low + width / 2, low + width);
            truth[i] = counted(low + random_below(&seed, width + 1));
        }
        struct row estimate = *compute(seen, 2);
        double actual = compute(truth, 2)->real;
        assert_true(estimate.real_low <= actual && actual <= estimate.real_high);
    }
}

TEST(metrics_share_groups_that_fit_beside_held_counters)
{
    const char *metrics = "ipc,branch_miss_rate,branch_mpki,frequency";
    counters = 4;
    assert_ok(try_plan(metrics));
    assert_groups("{instructions,cycles,branch-misses,branches}task-clock");
    held_by_others = 1;
    assert_ok(try_plan(metrics));
    assert_groups("{instructions,cycles,branch-misses}{branch-misses,branches}task-clock");
    ASSERT_VALUES(
        COMPUTE(counted(2000), counted(1000), counted(4), counted(5), counted(50), counted(500)), 2,
        10, 2, 2);

    assert_ok(try_plan("r1+r2+r3+r4"));
    assert_groups("{r1,r2,r3}{r4}");
    tly_count part = estimated(1, 2, 3);
    assert_contains(COMPUTE(part, part, part, part)->count.reason, "took turns");
}

TEST(top_down_on_intel_is_led_by_slots)
{
    run.catalog.cpu_id = "GenuineIntel-6-8F";
    add_alias("slots", "event=0,umask=0x4");
    add_alias("topdown-retiring", "event=0,umask=0x80");
    add_alias("topdown-bad-spec", "event=0,umask=0x81");
    add_alias("topdown-fe-bound", "event=0,umask=0x82");
    add_alias("topdown-be-bound", "event=0,umask=0x83");
    assert_ok(try_plan("cpi,topdown"));
    assert_groups("{cpu/slots/,topdown-fe-bound,topdown-bad-spec,topdown-be-bound,topdown-retiring,"
                  "cycles,instructions}");
}

TEST(top_down_on_intel_before_ice_lake)
{
    run.catalog.cpu_id = "GenuineIntel-6-5E";
    add_alias("topdown-total-slots", "event=0x3c");
    add_alias("topdown-total-slots.scale", "4");
    add_alias("topdown-slots-issued", "event=0xe,umask=1");
    add_alias("topdown-slots-retired", "event=0xc2,umask=2");
    add_alias("topdown-fetch-bubbles", "event=0x9c,umask=1");
    add_alias("topdown-recovery-bubbles", "event=0xd,umask=3");
    assert_ok(try_plan("topdown"));
    assert_groups("{topdown-fetch-bubbles,topdown-total-slots,topdown-slots-issued,"
                  "topdown-slots-retired,topdown-recovery-bubbles}");
    const struct row *row =
        COMPUTE(counted(40), counted(100), counted(130), counted(120), counted(10));
    ASSERT_VALUES(row, 10, 5, 55, 30);
    assert_true(!row[0].remark && !row[1].remark && !row[3].remark);
    assert_contains(row[2].remark, "waits for data");
}

TEST(top_down_on_zen_knows_each_generation_s_width)
{
    script_file(DEVICES "cpu/format/event", "config:0-7,32-35");
    const char *const ids[] = {"AuthenticAMD-25-11-1", "AuthenticAMD-26-2-1"};
    for (int i = 0; i < 2; i++) {
        run.catalog.cpu_id = ids[i];
        assert_ok(try_plan("topdown"));
        assert_int_equal(run.events.events.items->parts.items->attr.config, 0x1000001a0);
        ASSERT_VALUES(COMPUTE(counted(240), counted(i ? 300 : 400), counted(1320), counted(1200),
                              counted(480), counted(360)),
                      10, 5, 20, 50, 15);
    }
    run.catalog.cpu_id = "AuthenticAMD-25-1-1";
    assert_ok(try_plan("topdown"));
    assert_contains(COMPUTE(counted(1))->count.reason, "no built-in formula");
}

TEST(top_down_on_neoverse_corrects_early_n2)
{
    script_file(DEVICES "cpu/caps/slots", "0x00000005");
    add_alias("op_retired", "event=0x3a");
    add_alias("op_spec", "event=0x3b");
    add_alias("stall_slot_backend", "event=0x3d");
    add_alias("stall_slot_frontend", "event=0x3e");
    add_alias("stall_slot", "event=0x3f");
    const char *const ids[] = {"0x00000000410fd493", "0x00000000410fd490"};
    for (uint64_t i = 0; i < 2; i++) {
        run.catalog.cpu_id = ids[i];
        assert_ok(try_plan("topdown"));
        assert_groups("{stall_slot_frontend,cycles,stall_slot,op_retired,op_spec,"
                      "stall_slot_backend}");
        ASSERT_VALUES(COMPUTE(counted(50 + 100 * i), counted(100), counted(250 + 100 * i),
                              counted(80), counted(100), counted(200)),
                      10, 10, 40, 40);
    }
}

TEST(a_catalog_s_hybrid_metric_has_a_row_for_each_core_type)
{
    script_reset(state);
    script_core_pmu("cpu_core", 4, "0");
    script_core_pmu("cpu_atom", 10, "1");
    run.catalog = (struct catalog){test_data("catalogs"), "GenuineIntel-6-97-2"};
    assert_ok(try_plan("tma_info_core_coreipc,tma_info_core_ipc"));
    assert_string_equal(run.metrics.list.items[0].name, "cpu_core/tma_info_core_coreipc/");
    assert_string_equal(run.metrics.list.items[1].name, "cpu_atom/tma_info_core_ipc/");
    ARRAY_EACH (metric, &run.metrics.list) {
        assert_null(metric->absence);
        ARRAY_EACH (step, &metric->bound.steps) {
            if (step->operation != OPERATION_NAME)
                continue;
            const struct event *event = &run.events.events.items[step->event];
            assert_int_equal(event->parts.count, 1);
            assert_memory_equal(event->parts.items->pmu, metric->name, strlen("cpu_core"));
        }
    }
}

TEST(a_catalog_s_event_that_needs_a_missing_field_is_unsupported)
{
    run.catalog = (struct catalog){test_data("catalogs"), "GenuineIntel-6-5E"};
    struct event_lookups lookups = catalog_lookups(&run.catalog);
    assert_ok(event_list_parse(&run.events, "CPU_CLK_UNHALTED.THREAD_ANY", &lookups, &test_error));
    assert_int_equal(run.events.events.items->refusal, TLY_UNSUPPORTED);
}

int main(void)
{
#define ON_FRESH_MACHINE(test) cmocka_unit_test_setup(test, set_up)
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(formulas_follow_perf_s_precedence),
        ON_FRESH_MACHINE(bad_formulas_are_refused_with_the_cause),
        ON_FRESH_MACHINE(a_metric_takes_the_worst_status_and_is_never_a_silent_zero),
        ON_FRESH_MACHINE(a_metric_s_interval_holds_whenever_its_inputs_do),
        ON_FRESH_MACHINE(metrics_share_groups_that_fit_beside_held_counters),
        ON_FRESH_MACHINE(top_down_on_intel_is_led_by_slots),
        ON_FRESH_MACHINE(top_down_on_intel_before_ice_lake),
        ON_FRESH_MACHINE(top_down_on_zen_knows_each_generation_s_width),
        ON_FRESH_MACHINE(top_down_on_neoverse_corrects_early_n2),
        ON_FRESH_MACHINE(a_catalog_s_hybrid_metric_has_a_row_for_each_core_type),
        ON_FRESH_MACHINE(a_catalog_s_event_that_needs_a_missing_field_is_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
