/* -a, -C and -G. These run in guests only, with one CPU and with two. */
#include "base/array.h"
#include "hardware/known_length.h"
#include "support/command.h"
#include "support/test.h"

#include <math.h>
#include <unistd.h>

#define CGROUP "/sys/fs/cgroup/tallyho-test"

static int last_cpu(void)
{
    return (int)sysconf(_SC_NPROCESSORS_ONLN) - 1;
}

static double counted(const struct json_row *row)
{
    assert_string_equal(row->status, "counted");
    return row->value;
}

/* QEMU has one instruction count for all its CPUs, so with two each also sees some of the other's.
 */
static void assert_holds_one_run(double instructions)
{
    assert_in_range(instructions, KNOWN_LENGTH_INSTRUCTIONS * 0.98,
                    KNOWN_LENGTH_INSTRUCTIONS * 1.3);
}

TEST(all_cpus_hold_the_work_of_any_process)
{
    test_need_guest();
    struct json_rows rows = test_stat("-a -e instructions:u -- known_length");
    assert_int_equal(rows.count, 1);
    assert_holds_one_run(counted(&rows.items[0]));
}

TEST(each_cpu_has_a_row_and_the_rows_add_up)
{
    test_need_guest();
    struct json_rows rows =
        test_stat("-a --per-cpu -e instructions:u -- taskset -c %d known_length", last_cpu());
    assert_int_equal(rows.count, last_cpu() + 2);
    double sum = 0, total = NAN;
    ARRAY_EACH (row, &rows) {
        if (row->cpu < 0)
            total = counted(row);
        else
            sum += counted(row);
        if (row->cpu == last_cpu())
            assert_holds_one_run(row->value);
    }
    assert_true(sum == total);
}

TEST(a_commands_own_count_splits_by_cpu_without_doubling)
{
    test_need_guest();
    struct json_rows rows =
        test_stat("--per-cpu -e instructions:u -- taskset -c %d known_length", last_cpu());
    assert_true(rows.count >= 2);
    ARRAY_EACH (row, &rows)
        if (row->cpu < 0 || row->cpu == last_cpu())
            assert_holds_one_run(counted(row));
}

TEST(a_list_of_cpus_leaves_the_others_out)
{
    test_need_guest();
    if (!last_cpu())
        SKIP("it needs two CPUs");
    assert_holds_one_run(
        counted(test_stat("-C 1 -e instructions:u taskset -c 1 known_length").items));
    assert_in_range(counted(test_stat("-C 0 -e instructions:u taskset -c 1 known_length").items), 0,
                    KNOWN_LENGTH_INSTRUCTIONS / 4);
}

TEST(a_cpu_that_does_not_exist_is_an_error)
{
    test_need_guest();
    struct outcome outcome = test_shell("tallyho stat -C 77 -- true");
    assert_int_equal(outcome.status, 125);
    assert_contains(outcome.output, "77");
}

TEST(a_cgroup_counts_its_members_and_those_beneath_it_only)
{
    test_need_guest();
    assert_int_equal(test_shell("mkdir -p " CGROUP "/inner").status, 0);
    struct json_rows rows =
        test_stat("-G tallyho-test -e instructions:u -- sh -c "
                  "'known_length; echo $$ >" CGROUP "/inner/cgroup.procs; known_length'");
    assert_holds_one_run(counted(&rows.items[rows.count - 1]));

    struct json_rows empty = test_stat("-G tallyho-test -e instructions:u -- known_length");
    assert_true(counted(&empty.items[empty.count - 1]) == 0);
}

TEST(several_cgroups_have_a_row_and_a_series_each)
{
    test_need_guest();
    assert_int_equal(test_shell("mkdir -p " CGROUP "/busy " CGROUP "/idle").status, 0);
    const char *exported = test_scratch("counts.prom");
    struct json_rows rows = test_stat(
        "-G tallyho-test/busy,tallyho-test/idle -e instructions:u -I 60000 --prometheus %s "
        "-- sh -c 'echo $$ >" CGROUP "/busy/cgroup.procs; known_length'",
        exported);
    assert_int_equal(rows.count, 3);
    assert_holds_one_run(counted(&rows.items[0]));
    assert_true(counted(&rows.items[1]) == 0 && counted(&rows.items[2]) == counted(&rows.items[0]));
    assert_contains(
        test_shell("cat %s", exported).output,
        "tallyho_events_total{event=\"instructions:u\",cgroup=\"tallyho-test/idle\"} 0");
    assert_contains(test_shell("tallyho stat -G tallyho-test,tallyho-test/idle true").output,
                    "overlap");
}

TEST(a_plain_user_is_told_the_level_that_whole_cpus_need)
{
    test_need_guest();
    struct outcome outcome = test_shell_unprivileged("tallyho stat -a -e cycles -- true");
    assert_contains(outcome.output, "kernel.perf_event_paranoid=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_cpus_hold_the_work_of_any_process),
        cmocka_unit_test(each_cpu_has_a_row_and_the_rows_add_up),
        cmocka_unit_test(a_commands_own_count_splits_by_cpu_without_doubling),
        cmocka_unit_test(a_list_of_cpus_leaves_the_others_out),
        cmocka_unit_test(a_cpu_that_does_not_exist_is_an_error),
        cmocka_unit_test(a_cgroup_counts_its_members_and_those_beneath_it_only),
        cmocka_unit_test(several_cgroups_have_a_row_and_a_series_each),
        cmocka_unit_test(a_plain_user_is_told_the_level_that_whole_cpus_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
