/* Planning and computing metrics, for CPUs and counts that the tests make up. */
#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "metric/metric.h"
#include "scripted/kernel/script.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <tallyho.h>
#include <tallyho/tools.h>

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
        {"cs % 4.5 + 1e-1", 2.1},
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
    assert_int_equal(row->count.status, TLY_NOT_COUNTED);
    assert_contains(row->count.reason, "could give anything");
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

static void add_intel_s_shares(void)
{
    add_alias("slots", "event=0,umask=0x4");
    add_alias("topdown-retiring", "event=0,umask=0x80");
    add_alias("topdown-bad-spec", "event=0,umask=0x81");
    add_alias("topdown-fe-bound", "event=0,umask=0x82");
    add_alias("topdown-be-bound", "event=0,umask=0x83");
}

TEST(top_down_on_intel_shares_one_group)
{
    run.catalog.cpu_id = "GenuineIntel-6-8F";
    add_intel_s_shares();
    assert_ok(try_plan("cpi,topdown"));
    assert_groups("{cycles,instructions,topdown-fe-bound,cpu/event=0xad,umask=0x10/,"
                  "topdown-bad-spec,topdown-be-bound,topdown-retiring}");
    assert_ok(try_plan("retiring:u"));
    assert_groups("{topdown-retiring:u,topdown-fe-bound:u,topdown-bad-spec:u,"
                  "topdown-be-bound:u}");
}

static void add_skylake_s_inputs(void)
{
    add_alias("topdown-total-slots", "event=0x3c");
    add_alias("topdown-total-slots.scale", "4");
    add_alias("topdown-slots-issued", "event=0xe,umask=1");
    add_alias("topdown-slots-retired", "event=0xc2,umask=2");
    add_alias("topdown-fetch-bubbles", "event=0x9c,umask=1");
    add_alias("topdown-recovery-bubbles", "event=0xd,umask=1");
}

TEST(top_down_on_intel_before_ice_lake)
{
    run.catalog.cpu_id = "GenuineIntel-6-5E";
    add_skylake_s_inputs();
    assert_ok(try_plan("topdown"));
    assert_groups("{topdown-fetch-bubbles,topdown-total-slots,topdown-slots-issued,"
                  "topdown-slots-retired,topdown-recovery-bubbles}");
    const struct row *row =
        COMPUTE(counted(40), counted(100), counted(130), counted(120), counted(10));
    ASSERT_VALUES(row, 10, 5, 55, 30);
    assert_true(!row[0].remark && !row[1].remark && !row[3].remark);
    assert_contains(row[2].remark, "waits for data");
}

TEST(top_down_on_a_shared_core_needs_no_count_of_the_other_thread)
{
    run.catalog.cpu_id = "GenuineIntel-6-5E";
    add_skylake_s_inputs();
    add_alias("topdown-total-slots", "event=0x3c,any=1");
    add_alias("topdown-total-slots.scale", "2");
    script_file(DEVICES "cpu/format/any", "config:21");
    script_file("/sys/devices/system/cpu/smt/active", "1");
    assert_ok(try_plan("retiring"));
    assert_int_equal(run.events.events.items[1].parts.items->attr.config, 0x3c);
    ASSERT_VALUES(COMPUTE(counted(120), counted(100), counted(7), counted(7)), 30);
    ASSERT_VALUES(COMPUTE(counted(120), counted(100), counted(0), counted(7)), 60);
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

static void add_arm_s_slots(void)
{
    script_file(DEVICES "cpu/caps/slots", "0x00000005");
    add_alias("br_mis_pred", "event=0x10");
    add_alias("op_retired", "event=0x3a");
    add_alias("op_spec", "event=0x3b");
    add_alias("stall_slot_backend", "event=0x3d");
    add_alias("stall_slot_frontend", "event=0x3e");
    add_alias("stall_slot", "event=0x3f");
}

static void add_v1_s_slots(void)
{
    add_arm_s_slots();
    script_file(DEVICES "cpu/caps/slots", "0x00000008");
}

/* Made-up counts that depend only on what is counted, whichever way it is spelt. */
static uint64_t count_of(const struct event *event)
{
    const struct perf_event_attr *attr = &event->parts.items->attr;
    uint64_t config = attr->config, seed = config;
    bool is_cycles =
        attr->type == PERF_TYPE_HARDWARE || config == 0x3c || config == 0x76 || config == 0x11;
    if (config == 0x400 || config >> 12 == 8) /* Intel's slots, and its four shares of them */
        return config == 0x400 ? 1000000 : 100000 * (1 + (config >> 8 & 3));
    return is_cycles ? 1000000 : 1000 + random_below(&seed, 9000);
}

static void compute_shares(const char *names, double shares[4])
{
    assert_ok(try_plan(names));
    tly_count counts[64];
    for (size_t i = 0; i < run.events.events.count; i++)
        counts[i] = counted(count_of(&run.events.events.items[i]));
    const struct row *rows = compute(counts, run.events.events.count);
    for (int i = 0; i < 4; i++)
        shares[i] = status_has_value(rows[i].count.status) ? rows[i].real : NAN;
}

static void add_x86_s_fields(void)
{
    script_file(DEVICES "cpu/format/event", "config:0-7,32-35");
    script_file(DEVICES "cpu/format/edge", "config:18");
    script_file(DEVICES "cpu/format/cmask", "config:24-31");
}

TEST(built_in_top_down_agrees_with_the_vendors_catalogs)
{
    static const struct {
        const char *id;
        void (*add_events)(void);
    } cpus[] = {
        {"GenuineIntel-6-8F", add_intel_s_shares}, {"GenuineIntel-6-CF", add_intel_s_shares},
        {"GenuineIntel-6-6A", add_intel_s_shares}, {"GenuineIntel-6-7E", add_intel_s_shares},
        {"GenuineIntel-6-8C", add_intel_s_shares}, {"GenuineIntel-6-A7", add_intel_s_shares},
        {"AuthenticAMD-25-11", add_x86_s_fields},  {"AuthenticAMD-26-2", add_x86_s_fields},
        {"0x00000000410fd490", add_arm_s_slots},   {"0x00000000410fd493", add_arm_s_slots},
        {"0x00000000410fd4f0", add_arm_s_slots},   {"0x00000000411fd401", add_v1_s_slots},

    };
    const char *plain = "frontend_bound,bad_speculation,backend_bound,retiring";
    const char *intel_s = "tma_frontend_bound,tma_bad_speculation,tma_backend_bound,tma_retiring";
    for (size_t i = 0; i < LENGTH_OF(cpus); i++) {
        set_up(state);
        add_x86_s_fields();
        cpus[i].add_events();
        run.catalog = (struct catalog){test_data("catalogs"), cpus[i].id};
        if (catalog_check(&run.catalog, NULL) < 0) /* the test data has only some models */
            continue;
        double theirs[4], ours[4];
        compute_shares(cpus[i].add_events == add_intel_s_shares ? intel_s : plain, theirs);
        run.catalog.folder = NULL;
        compute_shares(plain, ours);
        for (int share = 0; share < 4; share++)
            if (!(fabs(ours[share] - theirs[share]) < 1e-9))
                fail_msg("%s: share %d is %g, not %g", cpus[i].id, share, ours[share],
                         theirs[share]);
    }
}

/* A catalog of one file. Single quotes in `entries` stand for double ones. */
static void write_catalog(const char *path, const char *entries)
{
    static char folder[PATH_MAX];
    script_file("/sys/catalog/mapfile.csv", "GenuineIntel-6-FF,v1,model,core\n");
    AUTO_FREE char *json = strdup(entries);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    script_file(path, json);
    AUTO_CLOSE int fd = kernel_open("/sys/catalog", O_DIRECTORY);
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    run.catalog = (struct catalog){realpath(link, folder)};
}

static void add_uncore_pmu(const char *name, const char *type, const char *identifier)
{
    const char *const files[][2] = {{"type", type},
                                    {"cpumask", "0"},
                                    {"format/event", "config:0-7"},
                                    {"format/chip", "config:16-31"},
                                    {"format/domain", "config:32-35"},
                                    {"identifier", identifier}};
    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        char path[128];
        snprintf(path, sizeof path, DEVICES "%s/%s", name, files[i][0]);
        script_file(path, files[i][1]);
    }
}

TEST(a_system_s_entries_go_to_the_pmus_with_their_identifier)
{
    write_catalog("/sys/catalog/vendor/chip/sys/all.json",
                  "[{'EventName': 'reads', 'EventCode': 7, 'Unit': 'ddr', 'Compat': '4[34].*'},"
                  "{'EventName': 'hits', 'EventCode': 8, 'Unit': 'die,l3', 'Compat': '0x30'},"
                  "{'MetricName': 'm', 'MetricExpr': '1/hits', 'Unit': 'ddr', 'Compat': '45'},"
                  "{'MetricName': 'm', 'MetricExpr': 'reads / hits', 'Unit': 'ddr',"
                  " 'Compat': '43.'}]");
    assert_int_equal(try_plan("m"), -ENOENT);
    add_uncore_pmu("ddr0", "20", "436");
    add_uncore_pmu("ddr_1", "21", "44");
    add_uncore_pmu("ddr2", "22", "243");
    add_uncore_pmu("die1_l30", "23", "0x30");
    add_uncore_pmu("die3_l30", "24", "0x30");
    assert_ok(try_plan("m"));
    assert_groups("readshits");
    ARRAY_EACH (event, &run.events.events) {
        assert_int_equal(event->parts.count, 2);
        ARRAY_EACH (part, &event->parts)
            assert_int_not_equal(part->attr.type, 22);
    }
    ASSERT_VALUES(COMPUTE(counted(6), counted(2)), 3);
}

TEST(an_open_term_gives_a_metric_for_each_chip)
{
    add_uncore_pmu("hv_24x7", "30", "");
    script_file(DEVICES "hv_24x7/interface/sockets", "2\n");
    script_file(DEVICES "hv_24x7/events/PM_PAU_CYC", "event=0x9,chip=?");
    script_file(DEVICES "hv_24x7/events/BY_DOMAIN", "domain=?,event=0x9,chip=?");
    run.catalog = (struct catalog){test_data("catalogs"), "0x00800200"};
    assert_ok(try_plan("PowerBUS_Frequency"));
    assert_groups("hv_24x7/PM_PAU_CYC,chip=0/hv_24x7/PM_PAU_CYC,chip=1/");
    assert_int_equal(run.events.events.items[1].parts.items->attr.config, 0x10009);
    assert_string_equal(COMPUTE(counted(1), counted(2))[1].count.event, "PowerBUS_Frequency_1");
    assert_int_equal(try_plan("hv_24x7@BY_DOMAIN,chip=1@"), -EINVAL);
    assert_contains(test_error.message, "domain=0");
}

TEST(a_threshold_marks_its_metric_and_counts_only_what_is_missing)
{
    write_catalog("/sys/catalog/model/all.json",
                  "[{'MetricName': 'whole', 'MetricExpr': 'r3 / r2'},"
                  "{'MetricName': 'odd', 'MetricExpr': 'r1', 'MetricThreshold': 'absent > 1'},"
                  "{'MetricName': 'part', 'MetricExpr': 'r1 / r2', 'ScaleUnit': '100%',"
                  " 'MetricThreshold': 'part > 0.1 & whole > 0.5'}]");
    run.catalog.cpu_id = "GenuineIntel-6-FF";
    counters = 2;
    assert_ok(try_plan("part,odd"));
    assert_groups("{r1,r2}{r3}");
    const struct row *row = COMPUTE(counted(2), counted(10), counted(6));
    assert_string_equal(row->remark, "Past its threshold.");
    assert_true(row[1].count.status == TLY_COUNTED && !row[1].remark);
    assert_null(COMPUTE(counted(1), counted(10), counted(6))->remark);
    assert_null(COMPUTE(counted(2), counted(10), counted(5))->remark);
    row = COMPUTE(counted(2), counted(10), {.status = TLY_DENIED});
    assert_true(row->count.status == TLY_COUNTED && !row->remark);
}

TEST(a_catalog_s_formula_takes_raw_counts_and_the_user_s_takes_units)
{
    write_catalog("/sys/catalog/model/all.json",
                  "[{'EventName': 'LINES', 'EventCode': 1, 'ScaleUnit': '64Bytes',"
                  " 'MetricName': 'traffic', 'MetricExpr': 'LINES * 2'}]");
    run.catalog.cpu_id = "GenuineIntel-6-FF";
    assert_ok(try_plan("traffic,bytes=LINES"));
    ASSERT_VALUES(COMPUTE(counted(5)), 5 * 2 * 64, 5 * 64);
}

TEST(modifiers_go_to_a_metric_s_events)
{
    assert_ok(try_plan("ipc,ipc:u,page_fault_rate:k"));
    assert_groups("{instructions,cycles,instructions:u,cycles:u}page-faults:kduration_time");
    assert_string_equal(run.metrics.list.items[1].name, "ipc:u");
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

TEST(a_session_takes_names_from_a_catalog)
{
    assert_null(tly_catalog_open(test_data("catalogs"), "GenuineIntel-6-FF", &test_error));
    assert_contains(test_error.message, "no line for CPU");
    tly_options options = {sizeof options, .catalog = tly_catalog_open(test_data("catalogs"),
                                                                       "GenuineIntel-6-8F", NULL)};
    tly_session *session = tly_open("L2_RQSTS.MISS:u", &options);
    tly_catalog_close(options.catalog);
    assert_null(tly_session_error(session));
    bool is_open = false;
    ARRAY_EACH (event, &script.events)
        is_open |= (*event)->is_open && (*event)->attr.config == 0x3f24;
    assert_true(is_open);
    tly_count count;
    assert_true(tly_read(session, &count, 1) >= 0);
    assert_string_equal(count.event, "L2_RQSTS.MISS:u");
    tly_close(session);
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
        ON_FRESH_MACHINE(top_down_on_intel_shares_one_group),
        ON_FRESH_MACHINE(top_down_on_intel_before_ice_lake),
        ON_FRESH_MACHINE(top_down_on_zen_knows_each_generation_s_width),
        ON_FRESH_MACHINE(top_down_on_a_shared_core_needs_no_count_of_the_other_thread),
        ON_FRESH_MACHINE(built_in_top_down_agrees_with_the_vendors_catalogs),
        ON_FRESH_MACHINE(a_system_s_entries_go_to_the_pmus_with_their_identifier),
        ON_FRESH_MACHINE(an_open_term_gives_a_metric_for_each_chip),
        ON_FRESH_MACHINE(a_threshold_marks_its_metric_and_counts_only_what_is_missing),
        ON_FRESH_MACHINE(a_catalog_s_formula_takes_raw_counts_and_the_user_s_takes_units),
        ON_FRESH_MACHINE(a_session_takes_names_from_a_catalog),
        ON_FRESH_MACHINE(modifiers_go_to_a_metric_s_events),
        ON_FRESH_MACHINE(a_catalog_s_hybrid_metric_has_a_row_for_each_core_type),
        ON_FRESH_MACHINE(a_catalog_s_event_that_needs_a_missing_field_is_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
