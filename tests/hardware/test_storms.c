/* The statistics of a real PMU driver, while threads, children and programs come and go. */
#include "base/array.h"
#include "support/command.h"
#include "support/test.h"

#include <stdlib.h>

#define STORM "-- storm %s 12"

static const char *const storms[] = {"threads", "children", "execs"};

static void assert_parts_add_up(struct json_rows rows)
{
    double sum = 0;
    ARRAY_EACH (row, &rows) {
        if (*row->region)
            continue;
        assert_string_equal(row->status, "counted");
        sum += row == ARRAY_LAST(&rows) ? -row->value : row->value;
    }
    assert_true(rows.count > 1 && ARRAY_LAST(&rows)->value > 0 && sum == 0);
}

TEST(threads_and_intervals_add_up)
{
    test_need_pmu();
    for (size_t i = 0; i < LENGTH_OF(storms); i++) {
        assert_parts_add_up(test_stat("--per-thread -e instructions " STORM, storms[i]));
        assert_parts_add_up(test_stat("-I 500 -e instructions " STORM, storms[i]));
    }
}

TEST(blocking_samples_every_task)
{
    test_need_guest();
    for (size_t i = 0; i < LENGTH_OF(storms); i++) {
        struct outcome outcome =
            test_shell("tallyho record -q -e page-faults -c 1 --block -o /tmp/storm " STORM
                       " && tallyho script -i /tmp/storm 2>/dev/null | grep -c ' tick+'",
                       storms[i]);
        assert_in_range(strtol(outcome.output, NULL, 10), 12, 24); /* a stop can repeat a fault */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_intervals_add_up),
        cmocka_unit_test(blocking_samples_every_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
