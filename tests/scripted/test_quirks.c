/* Metrics and names on CPUs, catalogs and locales that would make them mean something else. */
#include "scripted/metric_run.h"

#include "base/scope.h"
#include "base/text.h"
#include "count/counting.h"
#include "count/result/ratio.h"
#include "count/result/table.h"
#include "scripted/kernel/machines.h"
#include "scripted/kernel/runs.h"

#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ZEN "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\n"
#define SKYLAKE "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 94\n"
#define SAPPHIRE_RAPIDS "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 143\n"
#define POWER9 "revision : 2.2 (pvr 004e 1202)\n"

static void use(enum machine machine)
{
    script_reset(NULL);
    script_machine(machine);
}

static void use_catalog(const char *json)
{
    static char folder[PATH_MAX / 2];
    char path[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", test_scratch("catalog"));
    mkdir(folder, 0700);
    snprintf(path, sizeof path, "%s/entries.json", folder);
    AUTO_FCLOSE FILE *file = fopen(path, "we");
    assert_true(file && fputs(json, file) >= 0);
    forget_run();
    run.catalog = (struct catalog){folder};
}

static int resolve(const char *name)
{
    forget_run();
    struct event_lookups lookups = catalog_lookups(&run.catalog);
    return event_list_parse(&run.events, name, &lookups, &test_error);
}

TEST(misses_are_set_only_against_all_accesses)
{
    static const struct {
        const char *cpuinfo, *events;
        bool has_rate;
    } cases[] = {
        {ZEN, "dTLB-load-misses,dTLB-loads", false},
        {ZEN, "iTLB-load-misses:u,iTLB-loads:u", false},
        {ZEN, "L1-dcache-load-misses,L1-dcache-loads", true},
        {SKYLAKE, "iTLB-load-misses,iTLB-loads", false},
        {SKYLAKE, "L1-dcache-load-misses,L1-dcache-loads", false},
        {SKYLAKE, "dTLB-load-misses,dTLB-loads", true},
        {SAPPHIRE_RAPIDS, "L1-dcache-load-misses,L1-dcache-loads", true},
        {POWER9, "LLC-load-misses,LLC-loads", false},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        use(MACHINE_SKYLAKE);
        script_file("/proc/cpuinfo", cases[i].cpuinfo);
        const struct row *rows = run_counting(cases[i].events);
        assert_int_equal(ratio_of(rows, rows, 2, 0).unit != NULL, cases[i].has_rate);
        assert_int_equal(!strstr(rows[0].count.reason, "no miss rate") &&
                             !strstr(rows[1].count.reason, "no miss rate"),
                         cases[i].has_rate);
    }
}

TEST(miss_rates_use_the_events_that_mean_what_they_say)
{
    run.catalog.cpu_id = "AuthenticAMD-25-11-1";
    assert_ok(try_plan("dtlb_miss_rate"));
    assert_groups("{dTLB-load-misses,L1-dcache-loads}");
    run.catalog.cpu_id = "GenuineIntel-6-55-4";
    assert_ok(try_plan("l1d_miss_rate,dtlb_miss_rate"));
    assert_groups("{cpu/event=0xd1,umask=0x08/,L1-dcache-loads,dTLB-load-misses,dTLB-loads}");
    run.catalog.cpu_id = "0x004e1202";
    assert_ok(try_plan("llc_miss_rate"));
    ASSERT_VALUES(COMPUTE(counted(300), counted(100)), 75);
    run.catalog.cpu_id = "0x00000000410fd0c0";
    assert_ok(try_plan("llc_miss_rate"));
    ASSERT_VALUES(COMPUTE(counted(100), counted(400)), 25);
}

TEST(the_frequency_of_whole_cpus_leaves_idle_time_out)
{
    use(MACHINE_ZEN);
    script_pmu_file("msr", "events/aperf", "event=0x01\n");
    script_pmu_file("msr", "events/mperf", "event=0x02\n");
    struct metrics_request request = {&(const char *){"frequency"}, 1, &run.catalog, true};
    assert_ok(metrics_plan(&run.metrics, &request, &run.events, &test_error));
    /* Busy for a tenth of the time at 3 GHz, with a TSC of 2 GHz. */
    ASSERT_VALUES(COMPUTE(counted(300), counted(200), counted(2000), counted(1000)), 3);
}

TEST(the_time_of_whole_cpus_gives_no_frequency)
{
    use(MACHINE_ZEN);
    assert_ok(resolve("cycles,task-clock"));
    struct target_spec spec = {TARGET_CPUS};
    AUTO(counting_close) struct counting counting = {0};
    assert_ok(
        counting_open(&counting, &run.events, &spec, (struct counting_options){0}, &test_error));
    assert_ok(counting_start(&counting, &test_error));
    assert_ok(counting_finish(&counting, &test_error));
    assert_ok(aggregator_totals(&counting.aggregator, &run.rows, &test_error));
    assert_string_equal(run.rows.items[1].count.reason, NOTE_IDLE_TIME);
    ARRAY_EACH (row, &run.rows)
        assert_null(ratio_of(row, run.rows.items, 2, 1000).unit);
    const struct row *rows = run_counting("cycles,task-clock");
    assert_string_equal(ratio_of(rows, rows, 2, 1000).unit, "GHz");
}

TEST(context_switches_own_up_to_changes_of_slice)
{
    use(MACHINE_SKYLAKE);
    assert_contains(run_counting("cs,r1,r2,r3,r4,r5")->count.reason, "change of event set");
    assert_string_equal(run_counting("cs,r1,r2")->count.reason, "");
}

static const struct row *compute_in_guest(uint64_t backend_stalls)
{
    tly_count counts[32];
    for (size_t i = 0; i < run.events.events.count; i++) {
        uint64_t config = run.events.events.items[i].parts.items->attr.config;
        counts[i] = counted(config == 0x3d ? backend_stalls : config == 0x10 ? 0 : 1000);
    }
    return compute(counts, run.events.events.count);
}

TEST(top_down_works_in_a_guest_on_neoverse)
{
    static const struct {
        const char *id;
        double share;
    } cores[] = {
        {"0x00000000411fd401", 25}, {"0x00000000410fd493", 40}, {"0x00000000410fd4f1", 25}};
    for (size_t i = 0; i < LENGTH_OF(cores); i++) {
        use(MACHINE_NEOVERSE);
        run.catalog.cpu_id = cores[i].id;
        assert_ok(try_plan("backend_bound,topdown"));
        const struct row *rows = compute_in_guest(2000);
        ASSERT_VALUES(rows, cores[i].share, cores[i].share / 2, 0, 100 - cores[i].share / 2);
        assert_int_equal(compute_in_guest(0)->count.status, TLY_NOT_COUNTED);
    }
    run.catalog.cpu_id = "0x00000000410fd0c0";
    assert_ok(try_plan("backend_bound"));
    assert_int_equal(COMPUTE(counted(1))->count.status, TLY_UNSUPPORTED);
}

TEST(a_metric_of_an_absent_core_type_does_not_count_the_other)
{
    use(MACHINE_ALDER_LAKE);
    script_core_type_offline(1);
    use_catalog("[{\"MetricName\": \"m\", \"MetricExpr\": \"cycles\", \"Unit\": \" CPU_Atom\"}]");
    assert_ok(try_plan("m"));
    assert_contains(COMPUTE(counted(1))->count.reason, "no online CPU has the PMU cpu_atom");
    run.catalog =
        (struct catalog){.cpu_id = "GenuineIntel-6-97-5", .contents = run.catalog.contents};
    assert_ok(try_plan("frontend_bound"));
    ASSERT_VALUES(COMPUTE(counted(30), counted(10), counted(20), counted(25), counted(25)), 20);
}

TEST(an_arm_catalog_s_codes_stay_on_their_own_core_type)
{
    use(MACHINE_BIG_LITTLE);
    script_file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
                "0x00000000412fd050\n");
    script_file("/sys/devices/system/cpu/cpu1/regs/identification/midr_el1",
                "0x00000000414fd0b0\n");
    use_catalog("[{\"EventName\": \"OWN\", \"EventCode\": \"0xe1\"}]");
    assert_ok(resolve("own"));
    assert_int_equal(run.events.events.items->parts.count, 1);
    assert_string_equal(run.events.events.items->parts.items->pmu, "armv8_cortex_a55");
    assert_int_equal(resolve("armv8_cortex_a76/own/"), -ENOENT);
    run.catalog.cpu_id = "0x00000000410fd0b0";
    assert_ok(resolve("own"));
    assert_int_equal(run.events.events.items->parts.count, 1);
    assert_string_equal(run.events.events.items->parts.items->pmu, "armv8_cortex_a76");
}

static int resolve_with(const char *key, const char *value)
{
    char json[256];
    snprintf(json, sizeof json,
             "[{\"eventname\": \" E \", \"EventCode\": \"0x3c\", \"MetricName\": \"m\", "
             "\"MetricExpr\": \"cycles\", \"%s\": \"%s\"}]",
             key, value);
    use_catalog(json);
    return resolve("e");
}

TEST(a_catalog_s_scale_is_read_whole_or_refused)
{
    const char *const same[] = {"0.5MiB", " 0.5MiB", "\\t.5 MiB ", "5E-1MiB", "+0.5MiB\\r\\n"};
    for (size_t i = 0; i < LENGTH_OF(same); i++) {
        assert_ok(resolve_with("ScaleUnit", same[i]));
        assert_true(run.events.events.items->scale == 0.5);
        assert_string_equal(run.events.events.items->unit, "MiB");
        assert_ok(try_plan("m"));
        ASSERT_VALUES(COMPUTE(counted(8)), 4);
    }
    const char *const bad[] = {"0,5MiB", "6,1e-5MiB", ",5MiB", "1 000B", "1'000B",
                               "1.2.3B", "1e999B",    "0B",    "-1B",    "\\u00a064B"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++) {
        assert_int_equal(resolve_with("ScaleUnit", bad[i]), -EINVAL);
        assert_contains(test_error.message, "ScaleUnit of E");
        assert_int_equal(try_plan("m"), -EINVAL);
        assert_contains(test_error.message, "ScaleUnit of m");
    }
}

TEST(a_catalog_s_other_fields_are_read_whole_or_refused)
{
    assert_ok(resolve_with("umask", " 0x2, 0x4 "));
    assert_int_equal(run.events.events.items->parts.items->attr.config, 0x23c);
    assert_int_equal(resolve_with("UMask", "1,5"), -EINVAL);
    assert_int_equal(resolve_with("UMask", "0x1,000"), -EINVAL);
    script_pmu_file("cpu", "format/umask", "config:8-15,40-47\n");
    assert_ok(resolve_with("UMaskExt", "0x1"));
    assert_int_equal(run.events.events.items->parts.items->attr.config, 1ULL << 40 | 0x3c);
    assert_ok(resolve_with("MetricGroup", "one ; two"));
    assert_ok(try_plan("one,two"));
}

TEST(a_scale_in_sysfs_is_read_whole_or_refused)
{
    add_alias("bytes", "event=1");
    add_alias("bytes.scale", " 0.25 \n");
    assert_ok(resolve("bytes"));
    assert_true(run.events.events.items->scale == 0.25);
    add_alias("bytes.scale", "0,25\n");
    assert_int_equal(resolve("bytes"), -EINVAL);
    assert_contains(test_error.message, "scale");
}

/* Turkish has a decimal comma, and its "I" is not the capital of "i". */
static bool use_turkish(void)
{
    char *arguments[] = {
        "localedef", "-i", "tr_TR", "-f", "ISO-8859-9", (char *)test_scratch("tr_test"), NULL};
    pid_t child;
    return !posix_spawnp(&child, *arguments, NULL, NULL, arguments, environ) &&
           waitpid(child, NULL, 0) == child && !setenv("LOCPATH", test_scratch(""), true) &&
           setlocale(LC_ALL, "tr_test");
}

TEST(the_program_s_locale_changes_nothing)
{
    use(MACHINE_SKYLAKE);
    add_alias("inst_issued", "event=1");
    if (!use_turkish())
        SKIP("localedef can't make a Turkish locale; it needs the package locales");
    assert_ok(resolve("INSTRUCTIONS,ITLB-LOAD-MISSES,INST_ISSUED"));
    assert_ok(resolve_with("SCALEUNIT", "0.5MiB"));
    assert_true(run.events.events.items->scale == 0.5);
    const struct row *rows = run_counting("instructions,cycles");
    AUTO_FREE char *table = NULL;
    size_t size;
    FILE *out = open_memstream(&table, &size);
    table_print(out, &(row_list){(struct row *)rows, 2}, (struct table_style){0});
    fclose(out);
    assert_contains(table, "1.00 insn per cycle");
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(misses_are_set_only_against_all_accesses),
        ON_FRESH_MACHINE(miss_rates_use_the_events_that_mean_what_they_say),
        ON_FRESH_MACHINE(the_frequency_of_whole_cpus_leaves_idle_time_out),
        ON_FRESH_MACHINE(the_time_of_whole_cpus_gives_no_frequency),
        ON_FRESH_MACHINE(context_switches_own_up_to_changes_of_slice),
        ON_FRESH_MACHINE(top_down_works_in_a_guest_on_neoverse),
        ON_FRESH_MACHINE(a_metric_of_an_absent_core_type_does_not_count_the_other),
        ON_FRESH_MACHINE(an_arm_catalog_s_codes_stay_on_their_own_core_type),
        ON_FRESH_MACHINE(a_catalog_s_scale_is_read_whole_or_refused),
        ON_FRESH_MACHINE(a_catalog_s_other_fields_are_read_whole_or_refused),
        ON_FRESH_MACHINE(a_scale_in_sysfs_is_read_whole_or_refused),
        ON_FRESH_MACHINE(the_program_s_locale_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
