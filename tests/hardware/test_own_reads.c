/* Reading one's own counts, by the short way and the full one. */
#include "support/test.h"

#include "count/session.h"
#include "os/arch/known_loop.h"
#include "os/clock.h"
#include "support/command.h"
#include "support/faults.h"
#include "support/inside.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static void need_exact_pmu(void)
{
    test_need_pmu();
    if (test_is_in_guest("ppc64le"))
        SKIP("this PMU is inexact, and can't leave the kernel out");
}

static bool has_arm64_registers(void)
{
    return test_is_in_guest("arm64") && !access("/proc/sys/kernel/perf_user_access", F_OK);
}

static uint64_t switches_so_far(void)
{
    struct usage usage;
    assert_int_equal(usage_of_thread(gettid(), 1U << USAGE_SWITCHES, &usage), 0);
    return usage.of[USAGE_SWITCHES];
}

TEST(short_readings_of_task_clock_lie_between_the_kernels)
{
    tly_session *session = test_session("task-clock");
    tly_start(session);
    int short_readings = 0;
    uint64_t before = 0;
    for (int round = 0; round < 2000; round++) {
        struct subtotal full;
        own_thread_read(&session->own, &full);
        assert_true(full.reading.raw >= before);
        /* The kernel's own figure, before it is raised to ours. The clocks may differ a little. */
        assert_true(session->own.instance->counters->last.raw + NS_PER_MS / 2 >= before);
        known_loop(1000);
        uint64_t carried;
        if (checkpoints_read(session->own.fast_read.checkpoints, &carried)) {
            assert_true(carried >= full.reading.raw);
            before = carried;
            short_readings++;
        }
    }
    assert_true(short_readings > 0);
    tly_close(session);
}

TEST(task_clock_stands_still_in_a_sleep_and_after_a_stop)
{
    tly_session *session = test_session("task-clock,context-switches,duration_time");
    tly_start(session);
    for (int round = 0; round < 20; round++) {
        uint64_t first = switches_so_far(), switches = test_value(session, 1);
        usleep(500);
        uint64_t counted = test_value(session, 1) - switches;
        assert_true(counted <= switches_so_far() - first);
    }
    /* The thread's time so far bounds the count, and the sleeps alone took 10 ms. */
    assert_true(test_value(session, 1) > 0);
    assert_true(test_value(session, 2) >= 10 * NS_PER_MS);
    uint64_t running = test_value(session, 0);
    assert_true(running < test_value(session, 2));
    tly_stop(session);
    uint64_t stopped = test_value(session, 0);
    known_loop(100000);
    assert_true(stopped >= running);
    assert_int_equal(test_value(session, 0), stopped);
    tly_close(session);
}

TEST(page_faults_are_current_at_every_reading)
{
    tly_session *session = test_session("task-clock,page-faults");
    tly_start(session);
    take_faults(1);
    test_value(session, 1);
    for (size_t pages = 1; pages < 20; pages++) {
        uint64_t before = test_value(session, 1);
        take_faults(pages);
        assert_in_range(test_value(session, 1) - before, pages, pages + 3);
    }
    tly_close(session);
}

TEST(a_known_loop_is_counted_from_the_registers)
{
    need_exact_pmu();
    tly_session *session = test_session("instructions:u,cycles:u");
    tly_start(session);
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < 20; round++) {
        tly_count before[2], after[2];
        tly_read(session, before, 2);
        known_loop(10000);
        tly_read(session, after, 2);
        if (after[0].status != TLY_COUNTED)
            SKIP("%s", after[0].reason);
        least = MIN(least, after[0].value - before[0].value);
    }
    assert_in_range(least, 10000 * KNOWN_LOOP_INSTRUCTIONS, 10000 * KNOWN_LOOP_INSTRUCTIONS + 5000);
    if (has_arm64_registers()) /* where nothing but the registers is as cheap */
        assert_in_range(least, 0, 10000 * KNOWN_LOOP_INSTRUCTIONS + 120);
    tly_close(session);
}

TEST(raw_counts_never_fall_under_multiplexing)
{
    test_need_pmu();
    enum {
        EVENTS = 12
    };
    char names[EVENTS * 16] = "instructions";
    for (int i = 1; i < EVENTS; i++)
        strncat(names, ",instructions", sizeof names - strlen(names) - 1);
    tly_session *session = test_session(names);
    tly_start(session);
    tly_count before[EVENTS] = {0}, after[EVENTS];
    for (int round = 0; round < 400; round++) {
        known_loop(100000);
        assert_int_equal(tly_read(session, after, EVENTS), 0);
        for (int i = 0; i < EVENTS; i++) {
            assert_int_not_equal(after[i].status, TLY_INCONSISTENT);
            assert_true(after[i].raw >= before[i].raw);
            before[i] = after[i];
        }
    }
    if (test_is_in_guest("arm64"))
        assert_int_equal(after[0].status, TLY_ESTIMATED);
    tly_close(session);
}

TEST(a_register_of_32_bits_wraps_with_no_jump)
{
    if (!has_arm64_registers() || test_is_in_guest("arm64-max"))
        SKIP("only the arm64 guest has a narrow counter that is exact");
    const uint64_t iterations = 5000000, step = iterations * KNOWN_LOOP_INSTRUCTIONS;
    tly_session *session = test_session("instructions:u");
    tly_start(session);
    size_t from_register = 0;
    /* The kernel starts the register at -2^31. */
    for (uint64_t before = test_value(session, 0), after; before < 9ULL << 28; before = after) {
        known_loop(iterations);
        after = test_value(session, 0);
        assert_in_range(after - before, step, step + 5000);
        from_register += before > 1ULL << 31 && session->own.fast_read.checkpoints->register_count;
    }
    assert_true(from_register > 0);
    tly_close(session);
}

struct visit {
    tly_session *session;
    uint64_t least, most, seen;
};

static bool read_as_visitor(void *context)
{
    struct visit *visit = context;
    tly_count count;
    known_loop(2 * visit->most); /* none of which is the session's */
    bool is_counted = !tly_read(visit->session, &count, 1) && count.status == TLY_COUNTED;
    visit->seen = count.value;
    return is_counted && count.value >= visit->least && count.value <= visit->most;
}

static void *read_in_thread(void *visit)
{
    return read_as_visitor(visit) ? visit : NULL;
}

static void assert_others_read(const char *event, uint64_t slack)
{
    struct visit visit = {test_session(event)};
    tly_start(visit.session);
    known_loop(100000);
    take_faults(100);
    test_value(visit.session, 0);
    visit.least = test_value(visit.session, 0);
    visit.most = visit.least + slack;
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, read_in_thread, &visit), 0);
    pthread_join(thread, &result);
    assert_non_null(result);
    test_in_child(read_as_visitor, &visit);
    assert_true(test_value(visit.session, 0) >= visit.seen);
    tly_close(visit.session);
}

TEST(another_thread_and_a_child_read_the_owners_instructions)
{
    need_exact_pmu();
    assert_others_read("instructions:u", 1000000);
}

TEST(another_thread_and_a_child_read_the_owners_faults)
{
    assert_others_read("page-faults", 500);
}

static bool meddle(void *session)
{
    tly_count count;
    bool is_refused = tly_stop(session) == -EPERM && tly_wait(session) == -EPERM &&
                      tly_notify_period(session, "page-faults", 1) == -EPERM;
    bool can_read = !tly_read(session, &count, 1) && count.status == TLY_COUNTED;
    tly_close(session);
    return is_refused && can_read;
}

TEST(a_child_cannot_disturb_its_parents_counters)
{
    tly_options whole_process = {sizeof whole_process, .pid = getpid()};
    tly_session *sessions[] = {test_session("page-faults,task-clock"),
                               tly_open("page-faults", &whole_process)};
    for (size_t i = 0; i < LENGTH_OF(sessions); i++) {
        assert_int_equal(tly_start(sessions[i]), 0);
        test_value(sessions[i], 0);
        test_in_child(meddle, sessions[i]);
        uint64_t before = test_value(sessions[i], 0);
        take_faults(100);
        assert_true(test_value(sessions[i], 0) >= before + 100);
        tly_close(sessions[i]);
    }
}

TEST(a_child_that_skips_the_fork_handlers_reads_safely)
{
    tly_session *session = test_session("task-clock");
    tly_start(session);
    uint64_t before = test_value(session, 0);
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    tly_count count;
    if (!child)
        _exit(tly_read(session, &count, 1) || count.value < before);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    tly_close(session);
}

static void *count_and_end(void *session)
{
    tly_count count;
    tly_start(*(tly_session **)session = tly_open("task-clock", NULL));
    tly_read(*(tly_session **)session, &count, 1);
    return NULL;
}

static void *read_twice(void *session)
{
    tly_count first, second;
    tly_read(session, &first, 1);
    known_loop(10000);
    tly_read(session, &second, 1);
    return first.status == TLY_COUNTED && first.value == second.value ? session : NULL;
}

TEST(a_session_outlives_its_thread_and_a_new_thread_does_not_inherit_it)
{
    tly_close(test_session("task-clock"));
    tly_session *session;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, count_and_end, &session), 0);
    pthread_join(thread, NULL);
    /* The join returns a little before the kernel has done with the thread. */
    while (syscall(SYS_tgkill, getpid(), session->own.tid, 0) == 0)
        sched_yield();
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, read_twice, session), 0);
    pthread_join(thread, &result);
    assert_non_null(result);
    tly_close(session);
}

static tly_session *interrupted;
static volatile uint64_t handler_saw;
static volatile sig_atomic_t handler_calls, handler_faults;

static void read_in_handler(int signal_number)
{
    (void)signal_number;
    tly_count count;
    tly_read(interrupted, &count, 1); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    handler_faults += count.status == TLY_INCONSISTENT || count.raw < handler_saw;
    handler_saw = count.raw;
    handler_calls++;
}

static void assert_handlers_read(const char *event)
{
    interrupted = test_session(event);
    handler_saw = handler_calls = handler_faults = 0;
    tly_start(interrupted);
    signal(SIGALRM, read_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (uint64_t before = 0; handler_calls < 100;) {
        uint64_t least = MAX(before, handler_saw);
        tly_count count;
        tly_read(interrupted, &count, 1);
        handler_faults += count.raw < least;
        before = count.raw;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    assert_int_equal(handler_faults, 0);
    tly_close(interrupted);
}

TEST(a_signal_handler_reads_the_clock_in_the_middle_of_a_reading)
{
    assert_handlers_read("task-clock");
}

TEST(a_signal_handler_reads_a_register_in_the_middle_of_a_reading)
{
    need_exact_pmu();
    assert_handlers_read("instructions");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_readings_of_task_clock_lie_between_the_kernels),
        cmocka_unit_test(task_clock_stands_still_in_a_sleep_and_after_a_stop),
        cmocka_unit_test(page_faults_are_current_at_every_reading),
        cmocka_unit_test(a_known_loop_is_counted_from_the_registers),
        cmocka_unit_test(raw_counts_never_fall_under_multiplexing),
        cmocka_unit_test(a_register_of_32_bits_wraps_with_no_jump),
        cmocka_unit_test(another_thread_and_a_child_read_the_owners_instructions),
        cmocka_unit_test(another_thread_and_a_child_read_the_owners_faults),
        cmocka_unit_test(a_child_cannot_disturb_its_parents_counters),
        cmocka_unit_test(a_child_that_skips_the_fork_handlers_reads_safely),
        cmocka_unit_test(a_session_outlives_its_thread_and_a_new_thread_does_not_inherit_it),
        cmocka_unit_test(a_signal_handler_reads_the_clock_in_the_middle_of_a_reading),
        cmocka_unit_test(a_signal_handler_reads_a_register_in_the_middle_of_a_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
