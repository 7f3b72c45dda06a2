/* Ways in which counts from a real PMU driver have misled people. */
#include "base/array.h"
#include "hardware/known_length.h"
#include "os/perf/kernel.h"
#include "support/command.h"
#include "support/test.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define INSTRUCTIONS_2 "instructions:u,instructions:u"
#define INSTRUCTIONS_6 INSTRUCTIONS_2 "," INSTRUCTIONS_2 "," INSTRUCTIONS_2
#define CYCLES_2 "cycles:u,cycles:u"
#define CYCLES_6 CYCLES_2 "," CYCLES_2 "," CYCLES_2
#define PINNED_4 "instructions:uD,instructions:uD,instructions:uD,instructions:uD"

static bool has_status(const struct json_row *row, const char *status)
{
    return !strcmp(row->status, status);
}

/* For a row of known_length. QEMU's POWER PMU keeps counting for events that are switched out. */
static void assert_close_to_known(const struct json_row *row)
{
    assert_true(row->value > 0);
    if (!test_is_in_guest("ppc64le") && strstr(row->event, "instructions"))
        assert_in_range(row->value, KNOWN_LENGTH_INSTRUCTIONS * 0.9,
                        KNOWN_LENGTH_INSTRUCTIONS * 1.1);
}

static void assert_right_or_explained(const struct json_row *row, const char *cause)
{
    if (has_status(row, "counted") || has_status(row, "estimated")) {
        assert_close_to_known(row);
        return;
    }
    assert_string_equal(row->status, "not-counted");
    assert_true(isnan(row->value));
    assert_contains(row->reason, cause);
}

TEST(a_static_program_counts_its_known_length_on_every_run)
{
    test_need_pmu();
    /* Real PMUs add an instruction for each interrupt, and QEMU's POWER one adds the kernel. */
    double slack = test_is_in_guest("arm64") ? 0 : KNOWN_LENGTH_INSTRUCTIONS * 0.02;
    for (int run = 0; run < 3; run++) {
        struct json_rows rows = test_stat("-e instructions:u -- known_length");
        assert_string_equal(rows.items[0].status, "counted");
        assert_in_range(rows.items[0].value, KNOWN_LENGTH_INSTRUCTIONS - slack,
                        KNOWN_LENGTH_INSTRUCTIONS + slack);
    }
}

TEST(sleeping_intervals_count_zero_and_add_up_to_the_total)
{
    test_need_pmu();
    /* A guest skips over idle time. */
    struct json_rows rows = test_is_in_guest("") ? test_stat("-e cycles -I 1000 -- sleep 10")
                                                 : test_stat("-e cycles -I 100 -- sleep 2");
    double sum = 0, total = NAN;
    int zeros = 0;
    ARRAY_EACH (row, &rows) {
        assert_string_equal(row->status, "counted");
        zeros += row->value == 0;
        if (row->time < 0)
            total = row->value;
        else
            sum += row->value;
    }
    assert_true(sum == total);
    assert_in_range(total, 1, 100e6);
    assert_true(zeros >= (test_is_in_guest("") ? 8 : 1));
}

TEST(a_group_too_large_for_the_pmu_is_split_and_says_so)
{
    test_need_pmu();
    struct json_rows rows =
        test_stat("-e '{" INSTRUCTIONS_6 "," CYCLES_2 "," CYCLES_2 "}' -- known_length");
    assert_int_equal(rows.count, 10);
    ARRAY_EACH (row, &rows) {
        assert_close_to_known(row);
        if (test_is_in_guest(""))
            assert_contains(row->reason, "group");
    }
}

TEST(twelve_events_are_estimated_well_in_either_order)
{
    test_need_pmu();
    const char *const orders[] = {INSTRUCTIONS_6 "," CYCLES_6, CYCLES_6 "," INSTRUCTIONS_6};
    for (int i = 0; i < 2; i++) {
        struct json_rows rows = test_stat("-e %s -- known_length", orders[i]);
        assert_int_equal(rows.count, 12);
        ARRAY_EACH (row, &rows) {
            assert_close_to_known(row);
            if (test_is_in_guest(""))
                assert_string_equal(row->status, "estimated");
        }
    }
}

TEST(reruns_count_twelve_events_in_full)
{
    test_need_pmu();
    struct json_rows rows =
        test_stat("--rerun -e " INSTRUCTIONS_6 "," INSTRUCTIONS_6 " -- known_length");
    assert_int_equal(rows.count, 12);
    ARRAY_EACH (row, &rows) {
        assert_string_equal(row->status, "counted");
        assert_close_to_known(row);
    }
}

TEST(a_group_that_a_watchdog_keeps_out_is_regrouped_or_explained)
{
    test_need_guest();
    const struct perf_event_attr watchdog = {.config = PERF_COUNT_HW_CPU_CYCLES, .pinned = 1};
    int fd = kernel_perf_open(&watchdog, -1, 0, -1, 0);
    assert_true(fd >= 0);
    struct outcome outcome =
        test_shell("taskset 1 tallyho stat --json -e '{cycles:u," INSTRUCTIONS_6 "}' known_length");
    close(fd);
    struct json_rows rows = test_rows(outcome);
    assert_int_equal(rows.count, 7);
    ARRAY_EACH (row, &rows)
        assert_right_or_explained(row, "watchdog");
}

TEST(pinned_events_that_lose_their_counter_have_no_value)
{
    test_need_pmu();
    struct json_rows rows = test_stat("-e " PINNED_4 "," PINNED_4 "," PINNED_4 " -- known_length");
    assert_int_equal(rows.count, 12);
    int losers = 0;
    ARRAY_EACH (row, &rows) {
        assert_right_or_explained(row, "pinned");
        assert_false(has_status(row, "estimated"));
        losers += isnan(row->value) != 0;
    }
    if (test_is_in_guest(""))
        assert_in_range(losers, 6, 8);
}

static struct json_row count_unprivileged_at(int paranoid)
{
    assert_int_equal(test_shell("sysctl -w kernel.perf_event_paranoid=%d", paranoid).status, 0);
    struct outcome outcome = test_shell_unprivileged("tallyho stat --json -e instructions true");
    assert_int_equal(test_shell("sysctl -w kernel.perf_event_paranoid=2").status, 0);
    return test_rows(outcome).items[0];
}

TEST(a_plain_user_gets_the_smallest_fix_and_then_user_mode_counts)
{
    test_need_guest();
    struct json_row refused = count_unprivileged_at(3);
    assert_string_equal(refused.status, "denied");
    assert_true(isnan(refused.value));
    assert_contains(refused.reason, "sysctl kernel.perf_event_paranoid=2");

    struct json_row partial = count_unprivileged_at(2), whole = count_unprivileged_at(1);
    assert_string_equal(partial.status, "counted");
    assert_contains(partial.reason, "user");
    assert_string_equal(whole.reason, "");
    assert_true(partial.value > 0);
    if (test_is_in_guest("arm64"))
        assert_true(partial.value < whole.value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_static_program_counts_its_known_length_on_every_run),
        cmocka_unit_test(sleeping_intervals_count_zero_and_add_up_to_the_total),
        cmocka_unit_test(a_group_too_large_for_the_pmu_is_split_and_says_so),
        cmocka_unit_test(twelve_events_are_estimated_well_in_either_order),
        cmocka_unit_test(reruns_count_twelve_events_in_full),
        cmocka_unit_test(a_group_that_a_watchdog_keeps_out_is_regrouped_or_explained),
        cmocka_unit_test(pinned_events_that_lose_their_counter_have_no_value),
        cmocka_unit_test(a_plain_user_gets_the_smallest_fix_and_then_user_mode_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
