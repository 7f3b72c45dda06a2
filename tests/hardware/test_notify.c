/* Notifications on the real kernel. */
#include "support/test.h"

#include "base/array.h"
#include "os/arch/known_loop.h"
#include "support/command.h"
#include "support/faults.h"
#include "support/inside.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

enum {
    REMEMBERED = 32
};

struct log {
    volatile uint64_t calls, missed, misdirected;
    uint64_t counts[REMEMBERED], periods[REMEMBERED], ips[REMEMBERED];
};

static void take_note(const tly_overflow *overflow, void *context)
{
    struct log *log = context;
    if (log->calls < REMEMBERED) {
        log->counts[log->calls] = overflow->counts[overflow->index].raw;
        log->periods[log->calls] = overflow->period;
        log->ips[log->calls] = overflow->ip;
    }
    log->calls++;
    log->missed += overflow->missed;
    log->misdirected += overflow->tid != gettid() || overflow->pid != getpid();
}

static tly_session *notifying(const char *events, const char *event, struct log *log,
                              tly_notify_options options)
{
    *log = (struct log){0};
    tly_session *session = test_session(events);
    options.size = sizeof options;
    options.callback = options.callback ?: take_note;
    options.context = log;
    if (tly_notify_with(session, event, &options))
        fail_msg("%s", tly_session_error(session)->message);
    return session;
}

static tly_session *on_faults(struct log *log, tly_notify_options options)
{
    return notifying("task-clock,page-faults", "page-faults", log, options);
}

static void run_faults(tly_session *session, size_t pages)
{
    assert_int_equal(tly_start(session), 0);
    take_faults(pages);
    assert_int_equal(tly_stop(session), 0);
}

static uint64_t due_of(tly_session *session, const char *event, const struct log *log)
{
    uint64_t due, delivered;
    assert_int_equal(tly_notify_totals(session, event, &due, &delivered), 0);
    assert_int_equal(delivered, log->calls);
    return due;
}

TEST(notifications_go_on_across_a_thousand_stops_and_none_comes_while_stopped)
{
    struct log log;
    tly_session *session = on_faults(&log, (tly_notify_options){.period = 7});
    for (int cycle = 0; cycle < 1000; cycle++) {
        run_faults(session, 3);
        uint64_t calls = log.calls;
        take_faults(8);
        assert_int_equal(log.calls, calls);
        assert_int_equal(calls, test_value(session, 1) / 7);
    }
    assert_true(log.calls >= 3000 / 7);
    assert_int_equal(due_of(session, "page-faults", &log), log.calls);
    assert_int_equal(log.missed + log.misdirected, 0);
    for (int i = 0; i < REMEMBERED; i++)
        assert_int_equal(log.counts[i], 7 * (i + 1));
    assert_in_range(log.ips[REMEMBERED - 1], (uintptr_t)take_faults, (uintptr_t)take_faults + 512);
    tly_close(session);
}

TEST(cycles_notify_across_stops_too)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only the arm64 guest's cycles overflow with no skid");
    struct log log;
    tly_session *session = notifying("cycles:u,instructions:u", "cycles:u", &log,
                                     (tly_notify_options){.period = 50000});
    for (int cycle = 0; cycle < 1000; cycle++) {
        tly_start(session);
        known_loop(7000);
        tly_stop(session);
        known_loop(7000);
    }
    assert_true(log.calls >= 280);
    assert_int_equal(log.calls, test_value(session, 0) / 50000);
    tly_close(session);
}

TEST(a_clock_says_by_how_much_it_falls_short)
{
    struct log log;
    tly_session *session =
        notifying("task-clock", "task-clock", &log, (tly_notify_options){.period = 1000000});
    tly_start(session);
    while (log.calls < 10)
        known_loop(100000);
    tly_stop(session);
    uint64_t due = due_of(session, "task-clock", &log);
    assert_true(due >= test_value(session, 0) / 1000000 && due >= log.calls + log.missed);
    tly_close(session);
}

static _Atomic int alarms;

static void count_alarm(int signal_number)
{
    (void)signal_number;
    alarms++;
}

static void *fault_and_check(void *context)
{
    struct log *log = context;
    tly_session *session = tly_open("page-faults", NULL);
    tly_notify(session, "page-faults", 100, take_note, log);
    tly_start(session);
    do
        take_faults(1000);
    while (alarms < 5);
    tly_stop(session);
    tly_count faults;
    bool is_right = !tly_read(session, &faults, 1) && log->calls >= 10 &&
                    log->calls == faults.value / 100 && !log->missed && !log->misdirected;
    tly_close(session);
    return is_right ? log : NULL;
}

TEST(eight_threads_each_get_their_own_while_sigalrm_fires)
{
    tly_close(test_session("page-faults"));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    static struct log logs[8];
    pthread_t threads[8];
    int right = 0;
    for (int i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, fault_and_check, &logs[i]), 0);
    for (int i = 0; i < 8; i++) {
        void *result;
        pthread_join(threads[i], &result);
        right += result != NULL;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_int_equal(right, 8);
}

static volatile sig_atomic_t urgent_signals;

static void count_urgent(int signal_number)
{
    (void)signal_number;
    urgent_signals++;
}

TEST(the_programs_own_sigurg_handler_gets_its_signals_and_no_others)
{
    struct log log;
    tly_session *session = on_faults(&log, (tly_notify_options){.period = 10});
    run_faults(session, 100);
    assert_int_equal(urgent_signals, 0);
    raise(SIGURG);
    assert_int_equal(urgent_signals, 1);
    tly_close(session);
}

TEST(what_overflows_the_ring_while_the_signal_is_blocked_is_reported)
{
    struct log log;
    tly_session *session = on_faults(&log, (tly_notify_options){.period = 1});
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    run_faults(session, 2000);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    assert_in_range(log.calls, 100, 1999);
    assert_int_equal(due_of(session, "page-faults", &log), test_value(session, 1));
    run_faults(session, 1);
    assert_int_equal(log.calls + log.missed, test_value(session, 1));
    tly_close(session);
}

TEST(a_descriptor_delivers_the_counts_as_they_were_at_each_overflow)
{
    struct log log;
    tly_session *session =
        on_faults(&log, (tly_notify_options){.period = 50, .delivery = TLY_DELIVER_BY_FD});
    struct pollfd ready = {tly_notify_fd(session), POLLIN};
    assert_int_equal(poll(&ready, 1, 0), 0);
    run_faults(session, 500);
    assert_int_equal(log.calls, 0);
    assert_int_equal(poll(&ready, 1, 60000), 1);
    assert_int_equal(tly_notify_dispatch(session), test_value(session, 1) / 50);
    for (int i = 0; i < 10; i++)
        assert_int_equal(log.counts[i], 50 * (i + 1));
    assert_int_equal(tly_notify_dispatch(session), 0);
    assert_int_equal(poll(&ready, 1, 0), 0);
    tly_close(session);
}

TEST(the_period_can_differ_after_the_first_notification_and_be_changed)
{
    struct log log;
    tly_session *session = on_faults(&log, (tly_notify_options){.period = 100, .later_period = 30});
    run_faults(session, 200);
    assert_int_equal(log.counts[0], 100);
    assert_int_equal(log.periods[0], 100);
    assert_int_equal(log.periods[1], 30);
    assert_int_equal(log.counts[2] - log.counts[1], 30);

    uint64_t calls = log.calls, before = test_value(session, 1);
    assert_int_equal(tly_notify_period(session, "page-faults", 11), 0);
    run_faults(session, 50);
    assert_int_equal(log.counts[calls], before + 11);
    assert_int_equal(due_of(session, "page-faults", &log), log.calls);
    assert_int_equal(tly_notify_period(session, "page-faults", 0), -EINVAL);
    assert_int_equal(tly_notify_period(session, "task-clock", 5), -ENOENT);
    assert_null(tly_session_error(session));
    tly_close(session);
}

TEST(a_seed_repeats_its_random_periods)
{
    struct log logs[3];
    for (int i = 0; i < 3; i++) {
        tly_session *session = on_faults(
            &logs[i], (tly_notify_options){.period = 40, .jitter_percent = 50, .seed = i / 2});
        run_faults(session, 60 * REMEMBERED);
        tly_close(session);
        assert_int_equal(logs[i].missed, 0);
        for (int call = 1; call < REMEMBERED; call++) {
            uint64_t period = logs[i].periods[call];
            assert_in_range(period, 20, 60);
            /* The handler's own first faults come between two periods. */
            assert_in_range(logs[i].counts[call] - logs[i].counts[call - 1], period, period + 16);
        }
    }
    assert_memory_equal(logs[0].periods, logs[1].periods, sizeof logs->periods);
    assert_memory_not_equal(logs[0].periods, logs[2].periods, sizeof logs->periods);
}

static void note_and_stop(const tly_overflow *overflow, void *log)
{
    take_note(overflow, log);
    tly_stop(overflow->session);
}

TEST(a_callback_stops_the_session_and_the_program_resumes_it)
{
    struct log log;
    tly_session *session =
        on_faults(&log, (tly_notify_options){.period = 100, .callback = note_and_stop});
    for (uint64_t round = 1; round <= 5; round++) {
        run_faults(session, 300);
        assert_int_equal(log.calls, round);
        assert_int_equal(test_value(session, 1) / 100, round);
    }
    tly_close(session);
}

TEST(a_notification_added_to_a_running_session_keeps_the_counts)
{
    struct log log = {0};
    tly_session *session = test_session("task-clock,page-faults");
    tly_start(session);
    take_faults(130);
    uint64_t time = test_value(session, 0);
    assert_int_equal(tly_notify(session, "PAGE-FAULTS", 100, take_note, &log), 0);
    assert_true(test_value(session, 0) >= time);
    take_faults(220);
    assert_int_equal(log.calls, 2);
    assert_true(log.counts[0] >= 230 && test_value(session, 1) >= 350);
    tly_close(session);
}

static bool close_and_fault(void *session)
{
    tly_close(session);
    take_faults(100);
    return true;
}

TEST(a_child_that_closes_the_session_leaves_the_parents_notifications_alone)
{
    struct log log;
    tly_session *session = on_faults(&log, (tly_notify_options){.period = 10});
    tly_start(session);
    test_in_child(close_and_fault, session);
    run_faults(session, 100);
    assert_true(log.calls >= 10);
    assert_int_equal(log.calls, test_value(session, 1) / 10);
    tly_close(session);
}

static bool exec_while_notified(void *log)
{
    tly_notify_options by_fd = {sizeof by_fd, take_note, log, 1000000,
                                .delivery = TLY_DELIVER_BY_FD};
    tly_session *session = tly_open("task-clock,page-faults", NULL);
    tly_notify_with(session, "task-clock", &by_fd);
    tly_notify(session, "page-faults", 1, take_note, log);
    if (tly_start(session) == 0)
        execl("/bin/sh", "sh", "-c", "! ls -l /proc/$$/fd | grep -qE 'perf_event|eventpoll'", NULL);
    return false;
}

TEST(an_exec_leaves_neither_a_descriptor_nor_a_fatal_signal)
{
    tly_close(test_session("page-faults"));
    test_in_child(exec_while_notified, &(struct log){0});
}

TEST(a_notification_that_cannot_come_fails_the_session_and_says_why)
{
    static const struct {
        const char *event, *cause;
        tly_notify_options options;
    } cases[] = {
        {"cycles", "not among the events", {.period = 1}},
        {"duration_time", "no counter", {.period = 1}},
        {"page-faults", "a period is", {.period = 0}},
        {"page-faults", "a period is", {.period = UINT64_MAX}},
        {"page-faults", "jitter", {.period = 1, .jitter_percent = 100}},
        {"page-faults", "in the thread", {.period = 1, 2, .delivery = TLY_DELIVER_BY_FD}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        tly_session *session = test_session("page-faults,duration_time");
        tly_notify_options options = cases[i].options;
        options.size = sizeof options;
        options.callback = take_note;
        assert_true(tly_notify_with(session, cases[i].event, &options) < 0);
        assert_contains(tly_session_error(session)->message, cases[i].cause);
        assert_true(tly_start(session) < 0);
        tly_close(session);
    }
}

int main(void)
{
    signal(SIGURG, count_urgent);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(notifications_go_on_across_a_thousand_stops_and_none_comes_while_stopped),
        cmocka_unit_test(cycles_notify_across_stops_too),
        cmocka_unit_test(a_clock_says_by_how_much_it_falls_short),
        cmocka_unit_test(eight_threads_each_get_their_own_while_sigalrm_fires),
        cmocka_unit_test(the_programs_own_sigurg_handler_gets_its_signals_and_no_others),
        cmocka_unit_test(what_overflows_the_ring_while_the_signal_is_blocked_is_reported),
        cmocka_unit_test(a_descriptor_delivers_the_counts_as_they_were_at_each_overflow),
        cmocka_unit_test(the_period_can_differ_after_the_first_notification_and_be_changed),
        cmocka_unit_test(a_seed_repeats_its_random_periods),
        cmocka_unit_test(a_callback_stops_the_session_and_the_program_resumes_it),
        cmocka_unit_test(a_notification_added_to_a_running_session_keeps_the_counts),
        cmocka_unit_test(a_child_that_closes_the_session_leaves_the_parents_notifications_alone),
        cmocka_unit_test(an_exec_leaves_neither_a_descriptor_nor_a_fatal_signal),
        cmocka_unit_test(a_notification_that_cannot_come_fails_the_session_and_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
