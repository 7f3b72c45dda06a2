/* Estimates on a real PMU driver, whoever multiplexes them. */
#include "base/array.h"
#include "hardware/known_length.h"
#include "support/command.h"
#include "support/test.h"

#include <string.h>

#define TWO "instructions:u,instructions:u"
#define FOUR TWO "," TWO
#define TWELVE FOUR "," FOUR "," FOUR
#define PINNED_4 "instructions:uD,instructions:uD,instructions:uD,instructions:uD"

static void need_exact_counts(void)
{
    if (!test_is_in_guest("arm64"))
        SKIP("it needs the arm64 guest's exact counts");
}

static void assert_all_hold_the_truth(struct json_rows rows, size_t count)
{
    assert_int_equal(rows.count, count);
    ARRAY_EACH (row, &rows) {
        assert_string_equal(row->status, "estimated");
        assert_in_range(KNOWN_LENGTH_INSTRUCTIONS, row->low, row->high);
    }
}

TEST(the_kernel_s_time_slices_give_intervals)
{
    need_exact_counts();
    assert_all_hold_the_truth(test_stat("--turn kernel -e " TWELVE " known_length"), 12);
}

TEST(four_events_have_intervals_when_others_hold_counters)
{
    need_exact_counts();
    assert_all_hold_the_truth(
        test_rows(test_shell("tallyho stat -o /dev/null -e " PINNED_4
                             " tallyho stat --json -e " FOUR " known_length")),
        4);
}

TEST(a_metric_too_large_for_the_counters_comes_from_several_reruns)
{
    need_exact_counts();
    struct json_rows rows = test_stat("--rerun -M 'x=instructions:u+cycles:u+r8:u+r11:u"
                                      "+0*(instructions:k+cycles:k+r8:k+r11:k)' known_length");
    const struct json_row *metric = &rows.items[rows.count - 1];
    assert_true(metric->value == 4.0 * KNOWN_LENGTH_INSTRUCTIONS);
    assert_contains(metric->reason, "different runs");
}

/* On one CPU, each change of set switches the target out. QEMU overflows on time only in the cycle
 * counter, which the pacing event's own count takes, so faults set the pace. */
TEST(sets_change_at_each_overflow_and_not_each_millisecond)
{
    need_exact_counts();
    enum {
        PERIOD = 50
    };
    struct json_rows rows = test_rows(
        test_shell("taskset 1 tallyho stat --json -e cs,faults,task-clock --set instructions "
                   "--set cycles --turn faults=%d workers touch 20000",
                   PERIOD));
    double overflows = rows.items[1].value / PERIOD, milliseconds = rows.items[2].value / 1e6;
    assert_true(overflows > 3 * milliseconds);
    assert_in_range(rows.items[0].value, overflows * 0.8, overflows * 1.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_s_time_slices_give_intervals),
        cmocka_unit_test(four_events_have_intervals_when_others_hold_counters),
        cmocka_unit_test(a_metric_too_large_for_the_counters_comes_from_several_reruns),
        cmocka_unit_test(sets_change_at_each_overflow_and_not_each_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
