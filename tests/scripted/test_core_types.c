/* Core types with no online CPU, counters that precise events compete for, and large machines. */
#include "support/test.h"

#include "base/scope.h"
#include "count/perf/probe.h"
#include "doctor/checks.h"
#include "event/names.h"
#include "scripted/kernel/machines.h"
#include "scripted/kernel/runs.h"
#include "scripted/kernel/script.h"

#include <string.h>
#include <sys/resource.h>
#include <tallyho.h>

static void use(enum machine machine)
{
    script_reset(NULL);
    script_machine(machine);
}

static void assert_counted(const tly_count *count)
{
    if (count->status != TLY_COUNTED)
        fail_msg("%s: %s", count->event, count->reason);
    assert_int_equal(count->value, MACHINE_COUNT);
}

static void assert_all_ways_work(void)
{
    const struct row *rows = run_counting("cycles,{instructions,branches},r11,cpu/event=8/");
    for (int i = 0; i < 5; i++) {
        assert_counted(&rows[i].count);
        assert_string_equal(rows[i].count.reason, "");
    }

    tly_session *session = tly_open("cycles,instructions", NULL);
    tly_count counts[2];
    assert_int_equal(tly_start(session), 0);
    assert_int_equal(tly_read(session, counts, 2), 0);
    assert_counted(&counts[0]);
    assert_counted(&counts[1]);
    tly_close(session);

    struct check_result result = {0};
    for (const struct check *check = ability_checks; check->name; check++)
        if (!strcmp(check->name, "hardware events"))
            check->run(&result);
    assert_int_equal(result.status, CHECK_OK);
    assert_in_range(result.words.message[0], '6', '9');

    assert_ok(run_recording(NULL, (struct record_options){0}));
    assert_int_not_equal(run_sampled()->type, PERF_TYPE_SOFTWARE);
    tly_sampler *sampler;
    assert_ok(tly_sampler_open(&sampler, "cycles", NULL, &test_error));
    assert_ok(tly_sampler_close(sampler));
}

TEST(either_core_type_may_have_no_online_cpu)
{
    for (int variant = 0; variant < 4; variant++) {
        use(variant & 2 ? MACHINE_BIG_LITTLE : MACHINE_ALDER_LAKE);
        script_core_type_offline(variant & 1);
        assert_all_ways_work();
    }
    use(MACHINE_ALDER_LAKE); /* one that was made without E-cores */
    script_core_type_offline(1);
    script_cpus("0\n");
    assert_all_ways_work();
}

static int refuse_atom(const struct event_name *name, void *count)
{
    assert_null(strstr(name->name, "cpu_atom"));
    *(int *)count += !strcmp(name->name, "cpu_core/slots/");
    return 0;
}

TEST(a_core_type_with_no_cpu_has_no_events)
{
    use(MACHINE_ALDER_LAKE);
    script_core_type_offline(1);
    const struct row *rows = run_counting("cpu_atom/cycles/,topdown-retiring,LLC-loads");
    assert_int_equal(rows[0].count.status, TLY_UNSUPPORTED);
    assert_contains(rows[0].count.reason, "no online CPU has the PMU cpu_atom");
    assert_counted(&rows[1].count);
    assert_counted(&rows[2].count);
    int listed = 0;
    assert_ok(event_names_each("", &(struct event_lookups){0}, refuse_atom, &listed, &test_error));
    assert_int_equal(listed, 1);
    assert_ok(run_recording(NULL, (struct record_options){.samples_memory = true}));
}

TEST(an_uncore_box_with_no_cpu_is_left_out)
{
    use(MACHINE_SKYLAKE);
    script_pmu_file("uncore_imc", "cpumask", "\n");
    assert_contains(run_counting("uncore_imc/config=1/")->count.reason, "no online CPU");
}

/* The precision of the recording's event with this code. */
static unsigned precision_of(uint64_t config)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->attr.watermark && (*event)->attr.sample_period &&
            (*event)->attr.config == config)
            return (*event)->attr.precise_ip;
    test_fail(__FILE__, __LINE__, "the recorder", "it did not sample the event");
}

static void assert_shared(const char *events, bool is_shared)
{
    assert_ok(run_recording(events, (struct record_options){.samples_memory = !events}));
    assert_int_equal(!!strstr(run_notes(), "outnumber"), is_shared);
}

TEST(events_that_all_need_counter_0_are_remarked_on)
{
    for (enum machine machine = MACHINE_SAPPHIRE_RAPIDS; machine <= MACHINE_ALDER_LAKE; machine++) {
        use(machine);
        assert_shared("r101:ppp,r102:ppp", true);
        assert_shared("r101:ppp,r102:pp,instructions:ppp", false);
    }
    assert_shared("cpu_core/r101/ppp,cpu_atom/r102/ppp", false);
}

TEST(the_most_precise_events_give_up_a_level_to_have_counters_of_their_own)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_shared("r101:P,instructions:P", false);
    assert_int_equal(precision_of(0x101), 3);
    assert_shared("r102:P,r103:P,r104:ppp", false);
    assert_int_equal(precision_of(0x102), 2);
    assert_int_equal(precision_of(0x103), 2);
    assert_int_equal(precision_of(0x104), 3);
}

TEST(loads_and_stores_are_both_sampled_all_the_time)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_shared(NULL, false);
    assert_int_equal(precision_of(0x2cd), 3);
    use(MACHINE_ALDER_LAKE);
    assert_shared(NULL, false);
    assert_int_equal(precision_of(0x5d0), 2);
    assert_int_equal(precision_of(0x6d0), 2);
}

TEST(ibs_takes_no_counter_and_rounds_its_period)
{
    use(MACHINE_ZEN);
    assert_ok(run_recording("cycles:pp,instructions", (struct record_options){.period = 1001}));
    assert_null(strstr(run_notes(), "outnumber"));
    assert_int_equal(precision_of(PERF_COUNT_HW_CPU_CYCLES), 2);
    ARRAY_EACH (event, &script.events)
        if ((*event)->attr.watermark && (*event)->attr.sample_period && (*event)->cpu == 1)
            assert_int_equal((*event)->attr.sample_period, (*event)->attr.precise_ip ? 992 : 1001);
    assert_shared("cycles:pp,cycles:p", true);
}

TEST(branches_on_arm_are_those_that_retired_in_any_version)
{
    for (int variant = 0; variant < 4; variant++) {
        use(variant & 2 ? MACHINE_BIG_LITTLE : MACHINE_NEOVERSE);
        script.version = variant & 1 ? LINUX(6, 1) : 0;
        const struct row *rows = run_counting("branches,branch-misses,cpu/branches/");
        for (int i = 0; i < 3; i++)
            assert_counted(&rows[i].count);
        assert_int_equal(rows[0].meaning, EVENT_BRANCHES);
        ARRAY_EACH (event, &script.events)
            if ((*event)->attr.type != PERF_TYPE_SOFTWARE)
                assert_in_range((*event)->attr.config, 0x21, 0x22);
    }
}

TEST(rings_are_the_largest_that_may_be_locked)
{
    const struct {
        int page_size;
        const char *cpus;
        size_t ring_kibibytes;
    } cases[] = {{65536, "0-31", 512},
                 {65536, "0-128", 256},
                 {65536, "0-191", 256},
                 {4096, "0-99", 512},
                 {4096, "0-191", 256}};
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = 8 << 20;
    if (getpagesize() != 4096 || setrlimit(RLIMIT_MEMLOCK, &limit))
        SKIP("it needs pages of 4 KiB, and a limit of 8 MiB on locked memory");
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        script_reset(NULL);
        script.page_size = cases[i].page_size;
        script_cpus(cases[i].cpus);
        script_unprivileged(2);
        assert_ok(run_recording("cpu-clock", (struct record_options){0}));
        size_t rings = 0;
        ARRAY_EACH (event, &script.events) {
            if (!(*event)->attr.sample_period || !(*event)->attr.watermark || (*event)->attr.mmap)
                continue;
            assert_int_equal(((*event)->mapped_pages - 1) * script.page_size >> 10,
                             cases[i].ring_kibibytes);
            rings++;
        }
        assert_true(rings >= 32);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(either_core_type_may_have_no_online_cpu),
        cmocka_unit_test(a_core_type_with_no_cpu_has_no_events),
        cmocka_unit_test(an_uncore_box_with_no_cpu_is_left_out),
        cmocka_unit_test(events_that_all_need_counter_0_are_remarked_on),
        cmocka_unit_test(the_most_precise_events_give_up_a_level_to_have_counters_of_their_own),
        cmocka_unit_test(loads_and_stores_are_both_sampled_all_the_time),
        cmocka_unit_test(ibs_takes_no_counter_and_rounds_its_period),
        cmocka_unit_test(branches_on_arm_are_those_that_retired_in_any_version),
        cmocka_unit_test(rings_are_the_largest_that_may_be_locked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
