/* The library inside a program that has its own uses for descriptors, signals and fork. */
#include "support/test.h"

#include "base/array.h"
#include "base/scope.h"
#include "support/faults.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tallyho.h>

enum {
    FIRST_FD = 3,
    END_FD = 40,
    FILE_SIZE = 4096
};

DEFINE_GUARD(guard_session, tly_session *, tly_close)

static void count_call(const tly_overflow *overflow, void *calls)
{
    (void)overflow;
    ++*(volatile int *)calls;
}

static void ignore_sample(const tly_sample *sample, void *context)
{
    (void)sample, (void)context;
}

static tly_count count_of(tly_session *session)
{
    tly_count count;
    tly_read(session, &count, 1);
    return count;
}

static tly_session *open_command(char *script, tly_split split)
{
    tly_options options = {sizeof options, (char *[]){"sh", "-c", script, NULL}, .split = split};
    return tly_open("page-faults,task-clock", &options);
}

static void replace_descriptors(void)
{
    closefrom(FIRST_FD);
    assert_int_equal(open(test_scratch("own"), O_RDWR | O_CREAT, 0600), FIRST_FD);
    assert_int_equal(ftruncate(FIRST_FD, FILE_SIZE), 0);
    for (int fd = FIRST_FD + 1; fd < END_FD; fd++)
        assert_int_equal(dup(FIRST_FD), fd);
}

/* They share one offset, which any read or write would move. */
static void assert_untouched_and_close(void)
{
    for (int fd = FIRST_FD; fd < END_FD; fd++) {
        assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
        assert_int_equal(close(fd), 0);
    }
}

TEST(a_session_leaves_the_programs_files_alone_and_says_why_it_has_no_value)
{
    tly_options targets[] = {{sizeof *targets}, {sizeof *targets, .pid = getpid()}};
    for (size_t i = 0; i < LENGTH_OF(targets); i++) {
        tly_session *session = tly_open("page-faults,minor-faults", &targets[i]);
        assert_int_equal(tly_start(session), 0);
        assert_int_equal(count_of(session).status, TLY_COUNTED);
        replace_descriptors();
        assert_int_equal(count_of(session).status, TLY_NOT_COUNTED);
        assert_contains(count_of(session).reason, "closed or replaced");
        assert_int_equal(tly_stop(session), -EBADF);
        assert_contains(tly_session_error(session)->message, "closed or replaced");
        tly_close(session);
        assert_untouched_and_close();
    }
}

TEST(a_later_session_does_not_take_the_numbers_that_an_earlier_one_lost)
{
    tly_session *earlier = tly_open("page-faults", NULL);
    tly_start(earlier);
    closefrom(FIRST_FD);
    AUTO(guard_session) tly_session *later = tly_open("page-faults", NULL);
    tly_start(later);
    take_faults(100);
    assert_int_equal(count_of(earlier).status, TLY_NOT_COUNTED);
    tly_close(earlier);
    assert_int_equal(count_of(later).status, TLY_COUNTED);
    assert_true(count_of(later).value >= 100);
}

TEST(notifications_and_samplers_leave_the_programs_files_alone)
{
    int calls = 0;
    tly_session *session = tly_open("page-faults", NULL);
    tly_notify_options notify = {sizeof notify, count_call, &calls, 10,
                                 .delivery = TLY_DELIVER_BY_FD};
    assert_int_equal(tly_notify_with(session, "page-faults", &notify), 0);
    tly_start(session);
    tly_sampler *sampler;
    tly_sampler_options options = {sizeof options, 1, .buffer_pages = 1, TLY_SAMPLE_BLOCK};
    assert_ok(tly_sampler_open(&sampler, "page-faults:u", &options, &test_error));
    replace_descriptors();
    uint64_t due, delivered;
    assert_int_equal(tly_notify_fd(session), -EBADF);
    assert_int_equal(tly_notify_dispatch(session), -EBADF);
    assert_int_equal(tly_notify_totals(session, "page-faults", &due, &delivered), -EBADF);
    assert_int_equal(tly_sampler_start(sampler, &test_error), -EBADF);
    assert_contains(test_error.message, "closed or replaced");
    assert_int_equal(tly_sampler_fd(sampler), -EBADF);
    assert_int_equal(tly_sampler_drain(sampler, ignore_sample, NULL), 0);
    assert_int_equal(tly_sampler_books(sampler, &(tly_sample_books){0}), -EBADF);
    tly_sampler_close(sampler);
    tly_close(session);
    assert_untouched_and_close();
}

/* Returns once the command has opened the other end. */
static void meet_command(const char *fifo, int flags)
{
    assert_int_equal(close(open(fifo, flags)), 0);
}

TEST(a_commands_session_outlasts_its_descriptors)
{
    const char *ready = test_scratch("ready"), *go = test_scratch("go");
    assert_false(mkfifo(ready, 0600) || mkfifo(go, 0600));
    char script[2 * PATH_MAX];
    snprintf(script, sizeof script, ": > '%s'; : < '%s'; exit 5", ready, go);
    for (tly_split split = TLY_SPLIT_NONE; split <= TLY_SPLIT_THREAD; split++) {
        tly_session *held = open_command("exit 1", split), *running = open_command(script, split);
        assert_int_equal(tly_start(running), 0);
        meet_command(ready, O_RDONLY);
        replace_descriptors();
        meet_command(go, O_WRONLY);
        assert_int_equal(tly_start(held), -EBADF);
        int status = tly_wait(running);
        assert_true(status == 5 || (split && status == -EBADF));
        assert_int_equal(count_of(running).status, TLY_NOT_COUNTED);
        tly_close(held);
        tly_close(running);
        assert_untouched_and_close();
    }
}

TEST(a_waiting_command_holds_no_descriptor_that_its_exec_would_close)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    AUTO_CLOSE int reader = ends[0];
    AUTO(guard_session) tly_session *session = open_command("exit 0", TLY_SPLIT_NONE);
    close(ends[1]);
    assert_int_equal(read(reader, &(char){0}, 1), 0);
    assert_int_equal(tly_start(session), 0);
    assert_int_equal(tly_wait(session), 0);
}

static void reap_all(int number)
{
    (void)number;
    int saved_errno = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved_errno;
}

TEST(a_commands_status_and_counts_survive_whatever_is_done_with_sigchld)
{
    const struct sigaction actions[] = {{.sa_handler = SIG_IGN},
                                        {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT},
                                        {.sa_handler = reap_all}};
    for (size_t i = 0; i < 2 * LENGTH_OF(actions); i++) {
        sigaction(SIGCHLD, &actions[i / 2], NULL);
        AUTO(guard_session)
        tly_session *session = open_command(
            i % 2 ? "for i in $(seq 20); do /bin/true; done; kill -9 $$" : "exit 7", i % 2);
        assert_int_equal(tly_start(session), 0);
        poll(NULL, 0, 30);
        assert_int_equal(tly_wait(session), i % 2 ? 137 : 7);
        assert_int_equal(count_of(session).status, TLY_COUNTED);
        assert_true(count_of(session).value > 10);
    }
    (void)signal(SIGCHLD, SIG_DFL);
}

TEST(counts_outlast_a_status_that_the_program_took)
{
    AUTO(guard_session) tly_session *session = open_command("exit 7", TLY_SPLIT_NONE);
    tly_start(session);
    assert_true(wait(NULL) > 0);
    assert_int_equal(tly_wait(session), -ECHILD);
    assert_int_equal(count_of(session).status, TLY_COUNTED);
}

static _Atomic bool is_told;

static void *read_until_told(void *session)
{
    while (!is_told)
        count_of(session);
    return NULL;
}

TEST(a_child_of_fork_reads_a_session_that_other_threads_were_busy_with)
{
    AUTO(guard_session)
    tly_session *session =
        open_command("for i in $(seq 100); do /bin/true; done", TLY_SPLIT_THREAD);
    assert_int_equal(tly_start(session), 0);
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, read_until_told, session), 0);
    int status = 0;
    for (int i = 0; i < 50 && !status; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(20);
            _exit(count_of(session).status != TLY_COUNTED);
        }
        waitpid(child, &status, 0);
    }
    is_told = true;
    pthread_join(reader, NULL);
    assert_int_equal(status, 0);
    assert_int_equal(tly_wait(session), 0);
}

static tly_sampler *open_blocking_sampler(void)
{
    tly_sampler *sampler;
    tly_sampler_options options = {sizeof options, 1, .flags = TLY_SAMPLE_BLOCK};
    assert_ok(tly_sampler_open(&sampler, "page-faults:u", &options, &test_error));
    assert_ok(tly_sampler_start(sampler, &test_error));
    return sampler;
}

TEST(notifications_and_blocking_samplers_share_their_signal_in_either_order)
{
    for (int is_sampler_first = 0; is_sampler_first < 2; is_sampler_first++) {
        tly_sampler *sampler = is_sampler_first ? open_blocking_sampler() : NULL;
        int calls = 0;
        AUTO(guard_session) tly_session *session = tly_open("page-faults", NULL);
        assert_int_equal(tly_notify(session, "page-faults", 100, count_call, &calls), 0);
        sampler = sampler ?: open_blocking_sampler();
        tly_start(session);
        take_faults(500);
        assert_true(tly_sampler_drain(sampler, ignore_sample, NULL) >= 500);
        assert_int_equal(tly_sampler_close(sampler), 0);
        take_faults(500);
        tly_stop(session);
        assert_int_equal(calls, count_of(session).value / 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_leaves_the_programs_files_alone_and_says_why_it_has_no_value),
        cmocka_unit_test(a_later_session_does_not_take_the_numbers_that_an_earlier_one_lost),
        cmocka_unit_test(notifications_and_samplers_leave_the_programs_files_alone),
        cmocka_unit_test(a_commands_session_outlasts_its_descriptors),
        cmocka_unit_test(a_waiting_command_holds_no_descriptor_that_its_exec_would_close),
        cmocka_unit_test(a_commands_status_and_counts_survive_whatever_is_done_with_sigchld),
        cmocka_unit_test(counts_outlast_a_status_that_the_program_took),
        cmocka_unit_test(a_child_of_fork_reads_a_session_that_other_threads_were_busy_with),
        cmocka_unit_test(notifications_and_blocking_samplers_share_their_signal_in_either_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
