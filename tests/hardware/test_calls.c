/* Calls and triggers on the kernel's own breakpoint and PMU drivers. */
#include "support/test.h"

#include "support/command.h"

#include <pthread.h>
#include <string.h>
#include <tallyho.h>
#include <unistd.h>

static void need_breakpoints(void)
{
    struct json_row row = test_stat("-e mem:0x10000:x:u true").items[0];
    if (strcmp(row.status, "counted") != 0)
        SKIP("no hardware breakpoints on code: %s", row.reason);
}

static void *make_calls(void *nothing)
{
    void *(*volatile search)(const void *, int, size_t) = memrchr; /* an IFUNC in glibc */
    for (int i = 0; i < 10; i++)
        search("text", getppid(), 4);
    return nothing;
}

static void assert_own_calls(const tly_options *options, uint64_t expected)
{
    need_breakpoints();
    tly_session *session = tly_open("calls:getppid,calls:memrchr,calls:environ,calls:no", options);
    make_calls(NULL);
    assert_int_equal(tly_start(session), 0);
    make_calls(NULL);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, make_calls, NULL), 0);
    pthread_join(thread, NULL);
    tly_count counts[4];
    assert_int_equal(tly_read(session, counts, 4), 0);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(counts[i].status, TLY_COUNTED);
        assert_int_equal(counts[i].value, expected);
        assert_int_equal(counts[2 + i].status, TLY_NOT_COUNTED);
        assert_contains(counts[2 + i].reason, "-rdynamic");
    }
    tly_close(session);
}

TEST(a_thread_counts_its_own_calls)
{
    assert_own_calls(NULL, 10);
}

TEST(a_process_counts_the_calls_of_all_its_threads)
{
    if (test_shell("uname -r | grep -E '^5\\.([0-9]|1[0-2])\\.'").status == 0)
        SKIP("breakpoints outlive exec before Linux 5.13");
    assert_own_calls(&(tly_options){.size = sizeof(tly_options), .pid = getpid()}, 20);
}

TEST(calls_are_counted_or_say_why_not)
{
    struct json_rows rows = test_stat("-e calls:leaf,calls:memrchr functions threads fork search");
    if (!test_is_in_guest("") && strcmp(rows.items[0].status, "counted") != 0)
        SKIP("%s", rows.items[0].reason);
    assert_int_equal(rows.items[0].value, 50);
    /* POWER counts with uprobes, which can't stop a thread to see what an IFUNC chooses. */
    if (!test_is_in_guest("ppc64le") || !strcmp(rows.items[1].status, "counted"))
        assert_int_equal(rows.items[1].value, 10);
}

static int hundreds_of_faults(const char *options, const char *steps)
{
    return (int)test_stat("-e page-faults:u %s functions %s", options, steps).items[0].value / 100;
}

TEST(triggers_limit_what_is_counted)
{
    need_breakpoints();
    assert_int_equal(hundreds_of_faults("--function inside", "threads fork"), 5);
    assert_int_equal(hundreds_of_faults("--function recursive", "recurse"), 5);
    assert_int_equal(hundreds_of_faults("--function jumping", "jump jump"), 2);
    assert_int_equal(hundreds_of_faults("--start-at begin --stop-at finish", "window window"), 6);
    assert_int_equal(hundreds_of_faults("--start-at write:phase --stop-at finish", "window"), 2);
    assert_int_equal(hundreds_of_faults("--start-at read:phase --stop-at finish", "window"), 1);
}

TEST(breakpoints_survive_signals_that_land_on_them)
{
    need_breakpoints();
    double calls = test_stat("-e calls:leaf --function leaf functions alarms").items[0].value;
#if defined(__aarch64__)
    assert_in_range(calls, 1000, 1200); /* its kernel counts an interrupted hit again */
#else
    assert_int_equal(calls, 1000);
#endif
}

TEST(triggers_add_nothing_to_user_mode_instructions)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only the arm64 guest counts instructions exactly");
    double once = test_stat("-e instructions:u --function leaf functions five").items[0].value;
    double often = test_stat("-e instructions:u --function leaf functions threads").items[0].value;
    assert_in_range(once, 2, 6); /* it stores a constant and returns */
    assert_int_equal(often, 40 * once);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_counts_its_own_calls),
        cmocka_unit_test(a_process_counts_the_calls_of_all_its_threads),
        cmocka_unit_test(calls_are_counted_or_say_why_not),
        cmocka_unit_test(triggers_limit_what_is_counted),
        cmocka_unit_test(breakpoints_survive_signals_that_land_on_them),
        cmocka_unit_test(triggers_add_nothing_to_user_mode_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
