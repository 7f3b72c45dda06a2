/* Formulas, the status of their results, and the groups of their events. */
#include "scripted/metric_run.h"

#include "base/random.h"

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
    assert_contains(COMPUTE(part, part, part, part)->count.reason, "multiplexed");
}

TEST(modifiers_go_to_a_metric_s_events)
{
    assert_ok(try_plan("ipc,ipc:u,page_fault_rate:k"));
    assert_groups("{instructions,cycles,instructions:u,cycles:u}page-faults:kduration_time");
    assert_string_equal(run.metrics.list.items[1].name, "ipc:u");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(formulas_follow_perf_s_precedence),
        ON_FRESH_MACHINE(bad_formulas_are_refused_with_the_cause),
        ON_FRESH_MACHINE(a_metric_takes_the_worst_status_and_is_never_a_silent_zero),
        ON_FRESH_MACHINE(a_metric_s_interval_holds_whenever_its_inputs_do),
        ON_FRESH_MACHINE(metrics_share_groups_that_fit_beside_held_counters),
        ON_FRESH_MACHINE(modifiers_go_to_a_metric_s_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
