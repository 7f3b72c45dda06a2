/* What only the drivers of real Intel, AMD, Arm and POWER processors would refuse. */
#include "support/test.h"

#include "base/scope.h"
#include "count/perf/probe.h"
#include "scripted/kernel/machines.h"
#include "scripted/kernel/runs.h"
#include "scripted/kernel/script.h"

#include <sched.h>
#include <string.h>
#include <tallyho.h>

#define EIGHT_EVENTS "r101,r102,r103,r104,r105,r106,r107,r108"

static void use(enum machine machine)
{
    script_reset(NULL);
    script_machine(machine);
}

static void assert_counted(const char *events, size_t count)
{
    const struct row *rows = run_counting(events);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].count.status != TLY_COUNTED)
            fail_msg("%s of %s: %s", rows[i].count.event, events, rows[i].count.reason);
        assert_int_equal(rows[i].count.value, MACHINE_COUNT);
    }
}

static void assert_refused(const char *event, tly_status status, const char *words)
{
    const struct row *row = run_counting(event);
    assert_contains(row->count.reason, words);
    assert_int_equal(row->count.status, status);
}

static void assert_not_recorded(const char *events, struct record_options options,
                                const char *words)
{
    assert_true(run_recording(events, options) < 0);
    assert_contains(test_error.message, words);
}

/* Counting */

TEST(top_down_shares_count_however_they_are_grouped)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_counted("topdown-retiring", 1);
    assert_counted("topdown-retiring,cycles,topdown-bad-spec,slots", 4);
    assert_counted("{cycles,topdown-retiring,slots}", 3);
    assert_counted("{cycles,topdown-retiring}:D,{topdown-fe-bound,task-clock}", 4);
}

TEST(top_down_shares_stay_with_their_leader_in_multiplexing_and_in_a_split_group)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_counted("cycles,{slots,topdown-retiring}," EIGHT_EVENTS ",r109", 12);
    assert_counted("{slots,r109,topdown-retiring," EIGHT_EVENTS "}", 11);
    assert_counted("{slots,r109,topdown-retiring," EIGHT_EVENTS "}:D", 1);
}

TEST(a_top_down_share_has_a_leader_of_its_own_modes)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_counted("slots,topdown-retiring:u,topdown-bad-spec:k", 3);
    assert_counted("{slots,topdown-retiring:u,topdown-bad-spec}", 3);
    ARRAY_EACH (event, &script.events) {
        assert_int_equal((*event)->attr.exclude_kernel, (*event)->leader->attr.exclude_kernel);
        assert_int_equal((*event)->attr.exclude_user, (*event)->leader->attr.exclude_user);
    }
}

TEST(a_top_down_share_is_listed_as_available)
{
    for (enum machine machine = MACHINE_SAPPHIRE_RAPIDS; machine <= MACHINE_ALDER_LAKE; machine++) {
        use(machine);
        AUTO(event_list_free) struct event_list list = {0};
        assert_ok(event_list_parse(&list, "topdown-retiring", NULL, &test_error));
        assert_ok(probe_event(list.events.items, &test_error));
    }
}

TEST(a_thread_counts_its_own_top_down_shares)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    tly_session *session = tly_open("cycles,topdown-retiring,topdown-be-bound", NULL);
    assert_int_equal(tly_start(session), 0);
    tly_count counts[3];
    for (int round = 0; round < 2; round++) {
        assert_int_equal(tly_read(session, counts, 3), 0);
        for (int i = 0; i < 3; i++)
            assert_int_equal(counts[i].value, MACHINE_COUNT);
    }
    tly_close(session);
}

TEST(top_down_events_add_up_over_core_types)
{
    use(MACHINE_ALDER_LAKE);
    assert_counted("topdown-retiring,cycles,topdown-bad-spec", 3);
    assert_counted("{cycles,topdown-retiring,topdown-bad-spec}", 3);
}

static bool may_use_cpus_0_and_1(void)
{
    cpu_set_t allowed;
    return !sched_getaffinity(0, sizeof allowed, &allowed) && CPU_ISSET(0, &allowed) &&
           CPU_ISSET(1, &allowed);
}

TEST(a_group_that_the_watchdog_would_starve_is_split)
{
    use(MACHINE_SKYLAKE);
    assert_counted("{cycles,r101,r102,r103,r104}", 5);
    use(MACHINE_ZEN);
    assert_counted("{r101,r102,r103,r104,r105,r106}", 6);
    if (!may_use_cpus_0_and_1())
        SKIP("the trials of a hybrid CPU need CPUs 0 and 1");
    use(MACHINE_ALDER_LAKE);
    assert_counted("{cycles,r101,r102,r103,r104,r105,r106}", 7);
    assert_string_equal(run_counting("{cycles,r101,r102,r103,r104,r105}")->count.reason, "");
}

TEST(a_group_that_is_too_large_is_split_without_privilege_too)
{
    use(MACHINE_SKYLAKE);
    script_unprivileged(2);
    assert_counted("{" EIGHT_EVENTS "}", 8);
}

TEST(a_pinned_event_keeps_its_counter_when_its_thread_changes_core_type)
{
    use(MACHINE_ALDER_LAKE);
    assert_counted("instructions:D", 1);
}

TEST(an_event_that_one_core_type_lacks_names_that_type)
{
    use(MACHINE_ALDER_LAKE);
    assert_refused("L1-dcache-load-misses", TLY_UNSUPPORTED, "on cpu_atom");
    assert_int_equal(run_counting("cpu_core/L1-dcache-load-misses/")->count.status, TLY_COUNTED);
}

TEST(portable_events_count_on_two_arm_core_types_in_any_version)
{
    use(MACHINE_BIG_LITTLE);
    script.version = LINUX(5, 4);
    assert_counted("cycles,instructions", 2);
    assert_int_equal(script.events.items[0]->attr.config, 0x11);
    assert_ok(run_recording(NULL, (struct record_options){0}));
    assert_int_equal(run_sampled()->config, 0x11);
}

TEST(precision_does_not_stop_an_event_from_being_counted)
{
    for (enum machine machine = 0; machine <= MACHINE_POWER; machine++) {
        use(machine);
        assert_counted("cycles:pp,instructions:P,cycles", 3);
    }
}

TEST(an_event_that_takes_no_counter_is_not_multiplexed)
{
    use(MACHINE_SKYLAKE);
    assert_counted("r109,msr/tsc/," EIGHT_EVENTS, 10);
    ARRAY_EACH (event, &script.events)
        if ((*event)->attr.type == MACHINE_MSR_TYPE)
            assert_true((*event)->leader == *event && (*event)->is_enabled);
}

TEST(a_denial_names_the_level_that_the_event_needs)
{
    use(MACHINE_SKYLAKE);
    script_unprivileged(2);
    assert_refused("cpu/event=0x3c,any/", TLY_DENIED,
                   "both threads of a core; run 'sudo sysctl "
                   "kernel.perf_event_paranoid=0'");
    assert_refused("msr/tsc/", TLY_DENIED, "perf_event_paranoid=1");
    const uint64_t branches = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL;
    assert_not_recorded(NULL, (struct record_options){.branch_filter = branches}, "kernel mode");
}

TEST(what_no_privilege_would_give_is_not_blamed_on_the_user)
{
    use(MACHINE_POWER);
    script_unprivileged(2);
    assert_refused("ref-cycles", TLY_UNSUPPORTED, "does not support");
    assert_not_recorded("ref-cycles", (struct record_options){0}, "does not support");
}

TEST(an_uncore_group_that_is_too_large_is_split)
{
    use(MACHINE_SKYLAKE);
    assert_counted("{imc/config=1/,imc/config=2/,imc/config=3/,imc/config=4/,imc/config=5/}", 5);
    assert_null(strstr(run_counting("{imc/config=1/,imc/config=2/}")->count.reason, "split"));
}

TEST(a_pmu_that_only_traces_gives_no_count_of_zero)
{
    use(MACHINE_SKYLAKE);
    assert_refused("intel_pt//", TLY_UNSUPPORTED, "trace");
    assert_not_recorded("intel_pt//u", (struct record_options){0}, "trace");
}

TEST(an_architected_event_of_libpfm4_counts_on_both_core_types)
{
    setenv("LIBPFM_FORCE_PMU", "ix86arch", true);
    use(MACHINE_ALDER_LAKE);
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, "ix86arch::instruction_retired", NULL, NULL) < 0)
        SKIP("libpfm4 is missing, or has no tables for x86");
    assert_counted("ix86arch::instruction_retired", 1);
}

/* Sampling */

TEST(cycles_are_sampled_on_every_machine_with_or_without_privilege)
{
    for (int variant = 0; variant < 4 * (MACHINE_POWER + 1); variant++) {
        use(variant / 4);
        if (variant & 1)
            script_unprivileged(2);
        enum call_graph kind = variant & 2 ? CALL_GRAPH_NONE : CALL_GRAPH_UNWIND;
        assert_ok(run_recording(NULL, (struct record_options){.call_graph = kind}));
        assert_int_not_equal(run_sampled()->type, PERF_TYPE_SOFTWARE);
        assert_int_equal(run_sampled()->exclude_kernel, variant & 1);
    }
}

TEST(stacks_are_unwound_from_samples_that_are_not_precise)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_ok(run_recording(NULL, (struct record_options){0}));
    bool unwinds = run_sampled()->sample_type & PERF_SAMPLE_STACK_USER;
    assert_int_equal(run_sampled()->precise_ip, unwinds ? 0 : 3);
    assert_true(run_sampled()->exclude_guest);
    assert_ok(run_recording("cycles:pp", (struct record_options){0}));
    assert_int_equal(!!strstr(run_notes(), "precise"), unwinds);
}

TEST(precise_cycles_go_to_ibs_which_excludes_nothing)
{
    const struct {
        const char *event;
        unsigned precision;
    } cases[] = {{"cycles:pp", 2}, {"cycles:P", 2}, {"instructions:P", 0}, {"cycles:HP", 0}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        use(MACHINE_ZEN);
        assert_ok(run_recording(cases[i].event, (struct record_options){0}));
        assert_int_equal(run_sampled()->precise_ip, cases[i].precision);
        assert_int_equal(run_sampled()->exclude_guest, !cases[i].precision);
    }
}

TEST(ibs_says_what_it_needs)
{
    const struct record_options memory = {.samples_memory = true};
    use(MACHINE_ZEN);
    script.version = LINUX(6, 1);
    assert_not_recorded(NULL, memory, "only whole CPUs");
    script.version = 0;
    script_unprivileged(2);
    assert_not_recorded(NULL, memory, "perf_event_paranoid is 2");
    assert_not_recorded("cycles:pp", (struct record_options){0}, "perf_event_paranoid is 2");
    script_pmu_file("ibs_op", "format/swfilt", "config2:0\n");
    assert_ok(run_recording(NULL, memory));
}

TEST(loads_are_sampled_behind_their_auxiliary_event)
{
    use(MACHINE_ALDER_LAKE);
    assert_ok(run_recording(NULL, (struct record_options){.samples_memory = true}));
    use(MACHINE_SAPPHIRE_RAPIDS);
    tly_sampler *sampler;
    tly_sampler_options options = {sizeof options, .flags = TLY_SAMPLE_ADDRESSES};
    assert_int_equal(tly_sampler_open(&sampler, "mem-loads:P", &options, &test_error), -ENODATA);
    assert_contains(test_error.hint, "mem-loads-aux");
    assert_ok(tly_sampler_open(&sampler, "{mem-loads-aux,mem-loads:P}", &options, &test_error));
    assert_true((*ARRAY_LAST(&script.events))->attr.precise_ip);
    assert_ok(tly_sampler_close(sampler));
}

TEST(a_thread_on_two_core_types_has_one_row_of_stats)
{
    use(MACHINE_ALDER_LAKE);
    tly_sampler *sampler;
    assert_ok(tly_sampler_open(&sampler, "cycles,instructions", NULL, &test_error));
    ARRAY_EACH (event, &script.events)
        (*event)->lost = 3;
    tly_sampled_thread threads[2];
    assert_int_equal(tly_sampler_threads(sampler, threads, 2), 1);
    assert_int_equal(threads->lost, 6);
    assert_ok(tly_sampler_close(sampler));
}

TEST(a_sampled_group_stays_on_one_core_type)
{
    use(MACHINE_ALDER_LAKE);
    tly_sampler *sampler;
    assert_true(tly_sampler_open(&sampler, "cycles,cpu_core/r101/", NULL, &test_error) < 0);
    assert_contains(test_error.message, "kinds of core");
    assert_ok(tly_sampler_open(&sampler, "cpu_core/r101/,cycles", NULL, &test_error));
    assert_ok(tly_sampler_close(sampler));
}

TEST(a_refusal_to_sample_names_its_cause)
{
    use(MACHINE_SAPPHIRE_RAPIDS);
    assert_not_recorded("cycles:ppp", (struct record_options){.period = 100}, "too short");
    assert_not_recorded("msr/tsc/", (struct record_options){0}, "count but not sample");
    script_unprivileged(2);
    assert_not_recorded("cycles:ppp", (struct record_options){.period = 100}, "too short");
    use(MACHINE_ZEN);
    script_pmu_file("cpu", "events/branch-brs", "event=0xc4\n");
    assert_not_recorded(NULL, (struct record_options){.branch_filter = PERF_SAMPLE_BRANCH_ANY},
                        "branches");
    assert_contains(test_error.hint, "branch-brs");
}

TEST(sampling_more_events_than_there_are_counters_gets_a_note)
{
    use(MACHINE_SKYLAKE);
    assert_ok(run_recording("instructions,r101,r102,r103,r104,faults", (struct record_options){0}));
    assert_null(strstr(run_notes(), "outnumber"));
    assert_ok(run_recording("cycles,r101,r102,r103,r104", (struct record_options){0}));
    assert_contains(run_notes(), "outnumber");
}

TEST(switches_are_sampled_beside_branch_records)
{
    use(MACHINE_SKYLAKE);
    assert_ok(run_recording("cycles,context-switches",
                            (struct record_options){.call_graph = CALL_GRAPH_BRANCH_RECORDS}));
}

TEST(the_default_frequency_yields_to_the_kernels_limit)
{
    use(MACHINE_SKYLAKE);
    script_file("/proc/sys/kernel/perf_event_max_sample_rate", "250\n");
    assert_ok(run_recording(NULL, (struct record_options){0}));
    assert_int_equal(run_sampled()->sample_freq, 250);
    assert_not_recorded(NULL, (struct record_options){.frequency = 251}, "limit of 250 Hz");
}

static int stand_still(struct scripted_event *event)
{
    event->enabled_ns = event->running_ns = 1000;
    return 0;
}

TEST(a_virtual_pmu_that_counts_nothing_is_not_sampled_by_default)
{
    use(MACHINE_SKYLAKE);
    script.on_read = stand_still;
    assert_ok(run_recording(NULL, (struct record_options){0}));
    assert_int_equal(run_sampled()->type, PERF_TYPE_SOFTWARE);
    assert_contains(run_notes(), "cpu-clock");
}

static void ignore(const tly_overflow *overflow, void *context)
{
    (void)overflow, (void)context;
}

TEST(a_notification_has_the_precision_that_counting_went_without)
{
    const struct {
        const char *event;
        unsigned precision;
    } cases[] = {{"cycles:pp", 2}, {"cycles:P", 3}, {"cycles", 0}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        use(MACHINE_SKYLAKE);
        tly_session *session = tly_open(cases[i].event, NULL);
        assert_int_equal(tly_notify(session, cases[i].event, 10000, ignore, NULL), 0);
        ARRAY_EACH (event, &script.events)
            if ((*event)->attr.sample_period)
                assert_int_equal((*event)->attr.precise_ip, cases[i].precision);
        tly_close(session);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(top_down_shares_count_however_they_are_grouped),
        cmocka_unit_test(
            top_down_shares_stay_with_their_leader_in_multiplexing_and_in_a_split_group),
        cmocka_unit_test(a_top_down_share_has_a_leader_of_its_own_modes),
        cmocka_unit_test(a_top_down_share_is_listed_as_available),
        cmocka_unit_test(a_thread_counts_its_own_top_down_shares),
        cmocka_unit_test(top_down_events_add_up_over_core_types),
        cmocka_unit_test(a_group_that_the_watchdog_would_starve_is_split),
        cmocka_unit_test(a_group_that_is_too_large_is_split_without_privilege_too),
        cmocka_unit_test(a_pinned_event_keeps_its_counter_when_its_thread_changes_core_type),
        cmocka_unit_test(an_event_that_one_core_type_lacks_names_that_type),
        cmocka_unit_test(portable_events_count_on_two_arm_core_types_in_any_version),
        cmocka_unit_test(precision_does_not_stop_an_event_from_being_counted),
        cmocka_unit_test(an_event_that_takes_no_counter_is_not_multiplexed),
        cmocka_unit_test(a_denial_names_the_level_that_the_event_needs),
        cmocka_unit_test(what_no_privilege_would_give_is_not_blamed_on_the_user),
        cmocka_unit_test(an_uncore_group_that_is_too_large_is_split),
        cmocka_unit_test(a_pmu_that_only_traces_gives_no_count_of_zero),
        cmocka_unit_test(an_architected_event_of_libpfm4_counts_on_both_core_types),
        cmocka_unit_test(cycles_are_sampled_on_every_machine_with_or_without_privilege),
        cmocka_unit_test(stacks_are_unwound_from_samples_that_are_not_precise),
        cmocka_unit_test(precise_cycles_go_to_ibs_which_excludes_nothing),
        cmocka_unit_test(ibs_says_what_it_needs),
        cmocka_unit_test(loads_are_sampled_behind_their_auxiliary_event),
        cmocka_unit_test(a_thread_on_two_core_types_has_one_row_of_stats),
        cmocka_unit_test(a_sampled_group_stays_on_one_core_type),
        cmocka_unit_test(a_refusal_to_sample_names_its_cause),
        cmocka_unit_test(sampling_more_events_than_there_are_counters_gets_a_note),
        cmocka_unit_test(switches_are_sampled_beside_branch_records),
        cmocka_unit_test(the_default_frequency_yields_to_the_kernels_limit),
        cmocka_unit_test(a_virtual_pmu_that_counts_nothing_is_not_sampled_by_default),
        cmocka_unit_test(a_notification_has_the_precision_that_counting_went_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
