/* The library's sessions of targets other than the calling thread. */
#include "support/test.h"

#include "base/scope.h"

#include <string.h>
#include <sys/wait.h>
#include <tallyho.h>

DEFINE_GUARD(guard_session, tly_session *, tly_close)

static void add_up(const tly_part *part, const tly_count *count, void *context)
{
    uint64_t *threads_and_faults = context;
    assert_true(part->tid > 0 && part->pid > 0 && part->cpu == -1 && part->name);
    threads_and_faults[0]++;
    threads_and_faults[1] += count->value;
}

TEST(a_command_is_counted_by_thread)
{
    char *command[] = {(char *)test_built("tests/programs/workers"), "touch", "700", "300", NULL};
    tly_options options = {sizeof options, command, .split = TLY_SPLIT_THREAD};
    AUTO(guard_session) tly_session *session = tly_open("page-faults", &options);
    assert_int_equal(tly_start(session), 0);
    assert_int_equal(tly_wait(session), 0);
    tly_count total;
    assert_int_equal(tly_read(session, &total, 1), 0);
    if (total.status != TLY_COUNTED)
        SKIP("%s", total.reason);
    uint64_t threads_and_faults[2] = {0};
    assert_int_equal(tly_read_parts(session, add_up, threads_and_faults), 0);
    assert_int_equal(threads_and_faults[0], 3);
    assert_int_equal(threads_and_faults[1], total.value);
    assert_true(total.value >= 1000);
}

TEST(a_commands_status_is_the_shells)
{
    tly_options options = {sizeof options, (char *[]){"sh", "-c", "exit 9", NULL}};
    AUTO(guard_session) tly_session *session = tly_open("task-clock", &options);
    tly_start(session);
    assert_int_equal(tly_wait(session), 9);
}

TEST(a_command_that_was_never_started_never_runs)
{
    char *mark = (char *)test_scratch("ran");
    tly_options options = {sizeof options, (char *[]){"touch", mark, NULL}};
    tly_close(tly_open("task-clock", &options));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(access(mark, F_OK), -1);
}

TEST(a_failed_session_keeps_its_error_and_gives_no_numbers)
{
    tly_options options = {sizeof options, (char *[]){"no-such-program", NULL}};
    AUTO(guard_session) tly_session *session = tly_open("task-clock", &options);
    assert_int_equal(tly_start(session), -ENOENT);
    tly_count count = {.status = TLY_COUNTED};
    assert_int_equal(tly_read(session, &count, 1), -ENOENT);
    assert_int_equal(count.status, TLY_NOT_COUNTED);
    assert_contains(tly_session_error(session)->message, "no-such-program");
}

static void *spin(void *unused)
{
    for (volatile int i = 0; i < 3000000; i++)
        continue;
    return unused;
}

static uint64_t clock_after_a_thread(tly_session *session)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, spin, NULL), 0);
    pthread_join(thread, NULL);
    tly_count count;
    assert_int_equal(tly_read(session, &count, 1), 0);
    assert_int_equal(count.status, TLY_COUNTED);
    return count.value;
}

TEST(a_process_counts_itself_and_pauses)
{
    tly_options options = {sizeof options, .pid = getpid()};
    AUTO(guard_session) tly_session *session = tly_open("task-clock", &options);
    tly_start(session);
    tly_stop(session);
    uint64_t paused = clock_after_a_thread(session);
    assert_int_equal(clock_after_a_thread(session), paused);
    tly_start(session);
    assert_true(clock_after_a_thread(session) > paused + 300000);
}

TEST(options_of_another_release_are_checked)
{
    struct {
        tly_options known;
        uint64_t newer;
    } options = {{sizeof options}, 0};
    AUTO(guard_session) tly_session *plain = tly_open("task-clock", &options.known);
    assert_null(tly_session_error(plain));
    options.newer = 1;
    AUTO(guard_session) tly_session *newer = tly_open("task-clock", &options.known);
    assert_contains(tly_session_error(newer)->message, "newer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_is_counted_by_thread),
        cmocka_unit_test(a_commands_status_is_the_shells),
        cmocka_unit_test(a_command_that_was_never_started_never_runs),
        cmocka_unit_test(a_failed_session_keeps_its_error_and_gives_no_numbers),
        cmocka_unit_test(a_process_counts_itself_and_pauses),
        cmocka_unit_test(options_of_another_release_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
