/* What becomes of figures that only a faulty or a rare machine gives. */
#include "support/test.h"

#include "base/scope.h"
#include "count/counting.h"
#include "count/perf/drop_detector.h"
#include "os/clock.h"
#include "os/proc/sysfs.h"
#include "scripted/kernel/script.h"

#include <string.h>

enum {
    BIG_TYPE = 4,
    LITTLE_TYPE = 10
};

/* What every hardware event reads, and for how long the target has run. */
static struct reading hardware;
static uint64_t ran_ns;

static bool is_hardware(const struct scripted_event *event)
{
    return event->attr.type != PERF_TYPE_SOFTWARE;
}

static int give_reading(struct scripted_event *event)
{
    event->value = is_hardware(event) ? hardware.raw : 0;
    event->enabled_ns = hardware.enabled_ns;
    event->running_ns = is_hardware(event) ? hardware.running_ns : ran_ns;
    return 0;
}

static struct {
    struct event_list events;
    struct target_spec spec;
    struct counting counting;
    row_list rows;
} run;

static int set_up(void **state)
{
    script_reset(state);
    script.on_read = give_reading;
    hardware = (struct reading){0, 1, 1};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    counting_close(&run.counting);
    event_list_free(&run.events);
    array_free(&run.spec.ids);
    array_free(&run.rows);
    memset(&run, 0, sizeof run);
    ARRAY_EACH (event, &script.events)
        assert_false((*event)->is_open);
    return 0;
}

/* Counts this thread, or the given CPUs. */
static void start(const char *events, const char *cpus, enum split_kind split)
{
    if (!sysfs_exists("/sys/bus/event_source/devices"))
        script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    assert_ok(event_list_parse(&run.events, events, NULL, &test_error));
    run.spec.kind = cpus ? TARGET_CPUS : TARGET_THREADS;
    assert_true(cpus ? !cpus_parse(&run.spec.cpus, cpus, NULL)
                     : ARRAY_PUSH(&run.spec.ids, gettid()));
    assert_ok(counting_open(&run.counting, &run.events, &run.spec,
                            (struct counting_options){.split = split}, &test_error));
    assert_ok(counting_start(&run.counting, &test_error));
}

static tly_count total(void)
{
    run.rows.count = 0;
    assert_ok(counting_read(&run.counting, &test_error));
    assert_ok(aggregator_totals(&run.counting.aggregator, &run.rows, &test_error));
    return ARRAY_LAST(&run.rows)->count;
}

static tly_count interval(struct reading reading, uint64_t ran)
{
    hardware = reading;
    ran_ns = ran;
    total();
    assert_ok(aggregator_interval(&run.counting.aggregator, 1, &run.rows, &test_error));
    return ARRAY_LAST(&run.rows)->count;
}

#define assert_count(count, expected_status, expected_value)                                       \
    do {                                                                                           \
        tly_count count_ = (count);                                                                \
        assert_string_equal(tly_status_name(count_.status), tly_status_name(expected_status));     \
        assert_int_equal(count_.value, expected_value);                                            \
        assert_true(count_.status == TLY_COUNTED || count_.reason);                                \
    } while (0)

TEST(a_count_that_falls_is_inconsistent_from_then_on)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){59695, 10, 10}, 10), TLY_COUNTED, 59695);
    assert_count(interval((struct reading){59637, 20, 20}, 20), TLY_INCONSISTENT, 0);
    assert_count(interval((struct reading){70000, 30, 30}, 30), TLY_INCONSISTENT, 0);
    assert_count(total(), TLY_INCONSISTENT, 0);
    assert_contains(total().reason, "fell");
}

TEST(time_asleep_never_scales_a_count)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){1280000, 785445, 785445}, 785445), TLY_COUNTED, 1280000);
    assert_count(interval((struct reading){1280000, 9001429971, 785445}, 785445), TLY_COUNTED, 0);
    assert_count(total(), TLY_COUNTED, 1280000);
}

TEST(too_little_coverage_gives_no_estimate)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){1280000, 9001429971, 785445}, 9001429971),
                 TLY_NOT_COUNTED, 0);
    assert_count(total(), TLY_NOT_COUNTED, 0);
}

TEST(an_event_that_never_ran_has_no_value)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){0, 5000, 0}, 5000), TLY_NOT_COUNTED, 0);
    assert_count(interval((struct reading){100, 6000, 500}, 6000), TLY_ESTIMATED, 200);
}

TEST(a_huge_count_scales_exactly)
{
    start("cycles", NULL, SPLIT_NONE);
    interval((struct reading){1ULL << 50, 3000000000, 1000000000}, 3000000000);
    assert_count(total(), TLY_ESTIMATED, 3ULL << 50);
    assert_int_equal(total().raw, 1ULL << 50);
}

TEST(a_ratio_near_one_still_scales)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){1000000, 1009000, 1000000}, 1009000), TLY_ESTIMATED,
                 1009000);
}

TEST(running_longer_than_enabled_does_not_scale)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){1000000, 5000, 5001}, 5001), TLY_COUNTED, 1000000);
}

TEST(an_estimate_past_64_bits_is_not_clamped)
{
    start("cycles", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){1ULL << 63, 400, 100}, 400), TLY_INCONSISTENT, 0);
}

static int end_of_file(struct scripted_event *event)
{
    return event->attr.pinned ? SCRIPT_END_OF_FILE : give_reading(event);
}

TEST(a_pinned_event_that_lost_its_counter_has_no_value)
{
    script.on_read = end_of_file;
    start("cycles:D", NULL, SPLIT_NONE);
    assert_count(total(), TLY_NOT_COUNTED, 0);
    assert_contains(total().reason, "pinned");
}

TEST(a_pinned_event_that_stood_still_in_a_child_has_no_value)
{
    start("cycles:D", NULL, SPLIT_NONE);
    assert_count(interval((struct reading){500, 1000, 1000}, 4000), TLY_NOT_COUNTED, 0);
}

static int type_of(const struct scripted_event *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE ? (int)(event->attr.config >> 32)
                                                  : (int)event->attr.type;
}

/* The thread spent 3 ms on CPU 0, a big core, and 1 ms on CPU 1, a little one. */
static int give_hybrid_reading(struct scripted_event *event)
{
    int cpu = is_hardware(event) ? type_of(event) == LITTLE_TYPE : event->cpu;
    event->value = 1000;
    event->enabled_ns = 4000000;
    event->running_ns = cpu < 0 || event->tid < 0 ? 4000000 : cpu ? 1000000 : 3000000;
    return 0;
}

static void make_hybrid(void)
{
    script_core_pmu("cpu_core", BIG_TYPE, "0\n");
    script_core_pmu("cpu_atom", LITTLE_TYPE, "1\n");
    script.on_read = give_hybrid_reading;
}

TEST(a_pinned_event_just_behind_the_clock_keeps_a_value)
{
    start("cycles:D", NULL, SPLIT_NONE);
    interval((struct reading){999, 999000, 999000}, 1000000);
    assert_count(total(), TLY_ESTIMATED, 1000);
}

TEST(core_types_add_up_and_do_not_scale)
{
    make_hybrid();
    start("{cycles,instructions}", NULL, SPLIT_NONE);
    assert_count(total(), TLY_COUNTED, 2000);
    ARRAY_EACH (event, &script.events)
        assert_int_equal(type_of(*event), type_of((*event)->leader));
}

TEST(an_event_of_one_core_type_is_not_scaled_to_the_other)
{
    make_hybrid();
    start("cpu_atom/event=0x3c/", NULL, SPLIT_NONE);
    assert_count(total(), TLY_COUNTED, 1000);
    assert_contains(total().reason, "core type");
}

TEST(a_cpu_opens_only_its_own_core_type)
{
    make_hybrid();
    start("cycles", "0", SPLIT_NONE);
    assert_count(total(), TLY_COUNTED, 1000);
    assert_int_equal(script.events.count, 1);
    assert_int_equal(type_of(script.events.items[0]), BIG_TYPE);
}

TEST(the_copies_on_each_cpu_are_not_scaled)
{
    make_hybrid();
    start("cycles", NULL, SPLIT_CPU);
    assert_count(total(), TLY_COUNTED, 2000);
    assert_int_equal(run.rows.count, 3);
    assert_count(run.rows.items[1].count, TLY_COUNTED, 1000);
    assert_int_equal(run.rows.items[1].split.cpu, 1);
}

TEST(an_uncore_event_opens_once_for_each_package)
{
    script_cpus("0-7\n");
    script_file("/sys/bus/event_source/devices/power/type", "23\n");
    script_file("/sys/bus/event_source/devices/power/cpumask", "0,4\n");
    script_file("/sys/bus/event_source/devices/power/format/event", "config:0-7\n");
    script_file("/sys/bus/event_source/devices/power/events/energy-pkg", "event=0x02\n");
    script_file("/sys/bus/event_source/devices/power/events/energy-pkg.scale", "0.25\n");
    script_file("/sys/bus/event_source/devices/power/events/energy-pkg.unit", "Joules\n");
    start("power/energy-pkg/", NULL, SPLIT_NONE);
    interval((struct reading){100, 50, 50}, 0);
    assert_count(total(), TLY_COUNTED, 200);
    assert_true(row_value(ARRAY_LAST(&run.rows)) == 50);
    assert_contains(total().reason, "not the target alone");
    assert_int_equal(script.events.count, 2);
    ARRAY_EACH (event, &script.events)
        assert_true((*event)->tid == -1 && (*event)->cpu % 4 == 0 && (*event)->is_enabled);
}

static int refuse_kernel_mode(struct scripted_event *event)
{
    return event->attr.exclude_kernel ? 0 : -EACCES;
}

TEST(modes_that_were_named_are_never_changed)
{
    script.on_open = refuse_kernel_mode;
    start("cycles,cycles:k,cpu-migrations", NULL, SPLIT_NONE);
    assert_count(total(), TLY_DENIED, 0);
    assert_true(run.rows.items[0].is_user_only);
    assert_contains(run.rows.items[0].count.reason, "user mode only");
    assert_count(run.rows.items[1].count, TLY_DENIED, 0);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* ENODEV comes if the child that took the leader has ended. */
static int move_unless_one_is_uninherited(struct scripted_event *event)
{
    ARRAY_EACH (other, &script.events)
        if ((*other)->is_open && !(*other)->attr.inherit)
            return 0;
    if (event->leader == event)
        return 0;
    return event->attr.config == PERF_COUNT_SW_PAGE_FAULTS ? -EINVAL : -ENODEV;
}

static void assert_opens_while_forking(const char *group)
{
    script.on_open = move_unless_one_is_uninherited;
    start(group, NULL, SPLIT_NONE);
    assert_count(total(), TLY_COUNTED, 0);
    assert_int_equal(total().source, TLY_SOURCE_SOFTWARE);
}

TEST(a_group_opens_though_a_child_took_its_leader)
{
    assert_opens_while_forking("{cs,faults}");
}

TEST(a_group_opens_though_its_leader_ended_with_a_child)
{
    assert_opens_while_forking("{faults,cs}");
}

static int count_only_software(struct scripted_event *event)
{
    event->value = !is_hardware(event);
    event->enabled_ns = event->running_ns = NS_PER_SECOND;
    return 0;
}

TEST(a_command_cannot_run_without_cycles_but_can_without_misses)
{
    script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
    script.on_read = count_only_software;
    assert_ok(event_list_parse(&run.events, "cycles,cycles:k,branch-misses", NULL, &test_error));
    run.spec = (struct target_spec){TARGET_COMMAND, (char *[]){"true", NULL}};
    assert_ok(counting_open(&run.counting, &run.events, &run.spec, (struct counting_options){0},
                            &test_error));
    assert_ok(counting_start(&run.counting, &test_error));
    assert_int_equal(counting_wait(&run.counting, 0, &test_error), TARGET_ENDED);
    assert_ok(counting_finish(&run.counting, &test_error));
    total();
    assert_count(run.rows.items[0].count, TLY_INCONSISTENT, 0);
    assert_count(run.rows.items[1].count, TLY_COUNTED, 0);
    assert_count(run.rows.items[2].count, TLY_COUNTED, 0);
}

static const char *objection_to_seeing(uint64_t seen_ms)
{
    struct target target = {.launch = {1, .usage = {.ru_utime.tv_usec = 300000, .ru_nvcsw = 10}}};
    script.on_read = NULL;
    int drop_detector = drop_detector_open(&target);
    struct scripted_event *event = *ARRAY_LAST(&script.events);
    event->value = 1;
    event->running_ns = seen_ms * NS_PER_MS;
    tly_status status;
    const char *objection = drop_detector_check(drop_detector, &target, &status);
    kernel_perf_close(drop_detector);
    assert_int_equal(status, TLY_COUNTED);
    return objection;
}

TEST(cpu_time_that_the_counters_missed_is_flagged)
{
    assert_null(objection_to_seeing(290));
    assert_non_null(strstr(objection_to_seeing(260), "drops the counters"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_count_that_falls_is_inconsistent_from_then_on),
        CASE(time_asleep_never_scales_a_count),
        CASE(too_little_coverage_gives_no_estimate),
        CASE(an_event_that_never_ran_has_no_value),
        CASE(a_huge_count_scales_exactly),
        CASE(a_ratio_near_one_still_scales),
        CASE(running_longer_than_enabled_does_not_scale),
        CASE(an_estimate_past_64_bits_is_not_clamped),
        CASE(a_pinned_event_that_lost_its_counter_has_no_value),
        CASE(a_pinned_event_that_stood_still_in_a_child_has_no_value),
        CASE(a_pinned_event_just_behind_the_clock_keeps_a_value),
        CASE(a_group_opens_though_a_child_took_its_leader),
        CASE(a_group_opens_though_its_leader_ended_with_a_child),
        CASE(core_types_add_up_and_do_not_scale),
        CASE(an_event_of_one_core_type_is_not_scaled_to_the_other),
        CASE(a_cpu_opens_only_its_own_core_type),
        CASE(the_copies_on_each_cpu_are_not_scaled),
        CASE(an_uncore_event_opens_once_for_each_package),
        CASE(cpu_time_that_the_counters_missed_is_flagged),
        CASE(modes_that_were_named_are_never_changed),
        CASE(a_command_cannot_run_without_cycles_but_can_without_misses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
