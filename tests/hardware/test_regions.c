/* Regions on a PMU. tests/cli/test_regions.py has the rest. */
#include "support/test.h"

#include "support/command.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void need_exact_pmu(void)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only the arm64 guest's PMU is known to be exact");
}

/* Of the region's first event, over all threads. */
static double figure_of(struct outcome outcome, const char *region, const char *field)
{
    char key[64];
    assert_int_equal(outcome.status, 0);
    snprintf(key, sizeof key, "\"region\":\"%s\"", region);
    assert_contains(outcome.output, key);
    const char *row = strstr(outcome.output, key);
    snprintf(key, sizeof key, "\"%s\":", field);
    assert_contains(row, key);
    return strtod(strstr(row, key) + strlen(key), NULL);
}

TEST(the_markers_cost_is_taken_out_of_instruction_counts)
{
    need_exact_pmu();
    const char *const lists[] = {"instructions:u", "instructions:u,cycles:u,task-clock",
                                 "instructions:u,page-faults"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        struct outcome outcome = test_shell("tallyho stat --json -e %s regions loops", lists[i]);
        assert_in_range(figure_of(outcome, "empty", "min"), 0, 4);
        assert_in_range(figure_of(outcome, "loop", "min"), 1996, 2004);
        assert_in_range(figure_of(outcome, "outer", "min"), 1988, 2012);
    }
}

TEST(a_switch_in_a_region_adds_no_instruction_of_the_markers)
{
    need_exact_pmu();
    struct outcome outcome = test_shell("tallyho stat --json -e instructions:u regions switched");
    assert_in_range(figure_of(outcome, "sleep", "max"), 1, 2000); /* the first binds usleep */
    assert_in_range(figure_of(outcome, "sleep", "min"), 1, 100);
}

TEST(events_that_never_ran_in_a_brief_region_are_not_counted)
{
    need_exact_pmu();
#define FOUR "instructions:u,instructions:u,instructions:u,instructions:u"
    struct json_rows rows = test_stat("-e " FOUR "," FOUR "," FOUR " regions brief");
    assert_int_equal(rows.count, 36);
    int absent = 0;
    for (const struct json_row *brief = rows.items; brief < rows.items + 12; brief++) {
        if (isnan(brief->value)) {
            assert_string_equal(brief->status, "not-counted");
            absent++;
        } else {
            assert_in_range(brief->value, 1, 200000);
        }
        const struct json_row *longer = brief + 12;
        assert_string_equal(longer->status, "estimated");
        assert_in_range(longer->value, 190000000, 210000000);
    }
    assert_true(absent >= 6);
}

TEST(four_threads_faults_add_up)
{
    struct json_rows rows = test_stat("-e page-faults regions threads");
    assert_in_range(rows.items[0].value, 10000, 10016);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_markers_cost_is_taken_out_of_instruction_counts),
        cmocka_unit_test(a_switch_in_a_region_adds_no_instruction_of_the_markers),
        cmocka_unit_test(events_that_never_ran_in_a_brief_region_are_not_counted),
        cmocka_unit_test(four_threads_faults_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
