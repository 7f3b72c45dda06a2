/* CPUs that go and come during a run. These need a guest with two. */
#include "support/command.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OFF "echo 0 >/sys/devices/system/cpu/cpu1/online; "
#define ON "echo 1 >/sys/devices/system/cpu/cpu1/online; "
/* Takes a little over PAGES page faults there. */
#define WORK "taskset -c 1 workers touch 2000; "
/* Ends once `stat` has written two more intervals, so it has read its counters. */
#define AWAIT_READING                                                                              \
    "n=$(wc -l </tmp/rows); while [ $(wc -l </tmp/rows) -lt $((n + 6)) ]; do sleep 0.1; done; "

enum {
    PAGES = 2000
};

static void begin(const char *state)
{
    test_need_guest();
    if (sysconf(_SC_NPROCESSORS_CONF) < 2)
        SKIP("it needs two CPUs");
    assert_int_equal(test_shell("%s true", state).status, 0);
}

static const struct json_row *last_of(const struct json_rows *rows)
{
    const struct json_row *row = &rows->items[rows->count - 1];
    assert_string_equal(row->status, "counted");
    return row;
}

TEST(a_cpu_that_goes_offline_keeps_its_count)
{
    begin(ON);
    struct json_rows rows =
        test_stat("-C 1 -e '{instructions,page-faults}' -- sh -c '" WORK OFF "'");
    assert_in_range(last_of(&rows)->value, PAGES, PAGES * 1.5);
    assert_string_equal(last_of(&rows)->reason, "");
}

TEST(a_cpu_that_comes_back_is_counted_again_and_the_gap_is_told)
{
    begin(ON);
    struct json_rows rows = test_rows(test_shell(
        "tallyho stat --json -C 1 -I 200 -e cs,instructions,page-faults -- sh -c '" WORK OFF ON
            AWAIT_READING WORK "' 2>/tmp/rows; tail -n 3 /tmp/rows"));
    assert_in_range(last_of(&rows)->value, 2 * PAGES, 5 * PAGES);
    assert_contains(last_of(&rows)->reason, "came online");
}

TEST(all_cpus_tell_of_one_that_was_offline_at_first)
{
    begin(OFF);
    struct json_rows rows = test_stat("-a -e page-faults -- sh -c '" ON "'");
    assert_contains(last_of(&rows)->reason, "came online");
    assert_contains(test_shell("tallyho record -a -o /dev/null -- sh -c '" OFF ON "'").output,
                    "CPU 1 came online");
}

TEST(a_command_is_followed_to_a_cpu_that_was_offline_at_first)
{
    begin(OFF);
    struct json_rows rows = test_stat("--per-cpu -e page-faults -- sh -c '" ON WORK OFF "'");
    assert_true(rows.count == 3 && rows.items[1].cpu == 1 && rows.items[1].value >= PAGES);
    struct outcome outcome = test_shell(
        "tallyho record -q -e page-faults -c 1 --call-graph none -o /tmp/recorded -- "
        "sh -c '" ON WORK "' && tallyho script -i /tmp/recorded 2>/dev/null | grep -c '^ *2000 '");
    assert_true(strtol(outcome.output, NULL, 10) >= PAGES);
}

/* The kernel allows 516 KiB for each online CPU, which is what whole stacks need. */
TEST(an_offline_cpu_takes_none_of_a_plain_users_locked_memory)
{
    begin(OFF "echo 2 >/proc/sys/kernel/perf_event_paranoid; ");
    struct outcome outcome =
        test_shell_unprivileged("ulimit -l 128; tallyho record -o /dev/null -- true");
    assert_int_equal(outcome.status, 0);
    assert_null(strstr(outcome.output, "stacks deeper than"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cpu_that_goes_offline_keeps_its_count),
        cmocka_unit_test(a_cpu_that_comes_back_is_counted_again_and_the_gap_is_told),
        cmocka_unit_test(all_cpus_tell_of_one_that_was_offline_at_first),
        cmocka_unit_test(a_command_is_followed_to_a_cpu_that_was_offline_at_first),
        cmocka_unit_test(an_offline_cpu_takes_none_of_a_plain_users_locked_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
