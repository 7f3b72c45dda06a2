/* What the header promises about threads. ThreadSanitizer judges; the counts show that work ran. */
#include "support/test.h"

#include <pthread.h>
#include <stdbool.h>
#include <tallyho.h>

enum {
    THREADS = 4,
    ROUNDS = 200
};

/* cmocka's assertions belong to the main thread, so the others return whether all was well. */
static void assert_true_in_threads(void *(*run)(void *), void *argument, void (*meanwhile)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, argument), 0);
    if (meanwhile)
        meanwhile(argument);
    int successes = 0;
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        successes += result != NULL;
    }
    assert_int_equal(successes, THREADS);
}

static void *read_rising_clock(void *session)
{
    uint64_t before = 0;
    for (int round = 0; round < ROUNDS; round++) {
        tly_count clock;
        if (tly_read(session, &clock, 1) || clock.status != TLY_COUNTED || clock.value < before)
            return NULL;
        before = clock.value;
    }
    return before ? session : NULL;
}

static void *use_own_session(void *events)
{
    tly_session *session = tly_open(events, NULL);
    bool is_well = !tly_start(session) && read_rising_clock(session);
    tly_close(session);
    return is_well ? events : NULL;
}

TEST(threads_open_sessions_at_once_with_no_set_up)
{
    /* The last name is one that only libpfm4 knows, so the threads race to load that too. */
    assert_true_in_threads(use_own_session, "task-clock,cycles,perf::PERF_COUNT_SW_PAGE_FAULTS",
                           NULL);
}

static void stop_and_start(void *session)
{
    for (int round = 0; round < ROUNDS; round++) {
        tly_stop(session);
        tly_start(session);
    }
}

TEST(other_threads_read_a_session_while_its_owner_stops_and_starts_it)
{
    tly_session *session = tly_open("task-clock,page-faults", NULL);
    assert_int_equal(tly_start(session), 0);
    assert_true_in_threads(read_rising_clock, session, stop_and_start);
    assert_null(tly_session_error(session));
    tly_close(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_open_sessions_at_once_with_no_set_up),
        cmocka_unit_test(other_threads_read_a_session_while_its_owner_stops_and_starts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
