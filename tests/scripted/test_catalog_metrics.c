/* A catalog's events and metrics, on the PMUs that they are for. */
#include "scripted/metric_run.h"

#include "base/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <tallyho.h>
#include <tallyho/tools.h>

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
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(a_system_s_entries_go_to_the_pmus_with_their_identifier),
        ON_FRESH_MACHINE(an_open_term_gives_a_metric_for_each_chip),
        ON_FRESH_MACHINE(a_threshold_marks_its_metric_and_counts_only_what_is_missing),
        ON_FRESH_MACHINE(a_catalog_s_formula_takes_raw_counts_and_the_user_s_takes_units),
        ON_FRESH_MACHINE(a_catalog_s_hybrid_metric_has_a_row_for_each_core_type),
        ON_FRESH_MACHINE(a_catalog_s_event_that_needs_a_missing_field_is_unsupported),
        ON_FRESH_MACHINE(a_session_takes_names_from_a_catalog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
