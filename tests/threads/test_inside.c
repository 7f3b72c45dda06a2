/* Regions and notifications in several threads at once. ThreadSanitizer judges. */
#include "support/test.h"

#include "support/faults.h"
#include "support/inside.h"

#include <pthread.h>
#include <string.h>

enum {
    THREADS = 4,
    ROUNDS = 500
};

static _Atomic int running;

static void run_threads(void *(*run)(void *), void *argument, int count, void (*meanwhile)(void *))
{
    pthread_t threads[THREADS];
    running = count;
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, argument), 0);
    while (running) {
        meanwhile(argument);
        sched_yield();
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    meanwhile(argument);
}

static void *mark_regions(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        char name[16];
        snprintf(name, sizeof name, "inner %d", round % 20);
        tly_region_begin("outer");
        tly_region_begin(name);
        tly_region_end(name);
        tly_region_end("outer");
    }
    running--;
    return unused;
}

static void note_outer_calls(const tly_region *region, const tly_count *count, void *calls)
{
    (void)count;
    if (region->tid < 0 && !strcmp(region->name, "outer"))
        *(uint64_t *)calls = region->calls;
}

static void read_regions(void *calls)
{
    assert_int_equal(tly_regions_read(note_outer_calls, calls), 0);
}

TEST(regions_are_read_while_threads_mark_them)
{
    assert_ok(tly_regions_collect("task-clock,page-faults,cycles", &test_error));
    assert_int_equal(tly_regions_collect("task-clock", NULL), -EBUSY);
    uint64_t calls = 0;
    run_threads(mark_regions, &calls, THREADS, read_regions);
    assert_int_equal(calls, THREADS * ROUNDS);
}

static tly_session *_Atomic shared;
static _Atomic uint64_t calls;

static void count_call(const tly_overflow *overflow, void *context)
{
    (void)overflow, (void)context;
    calls++;
}

static void *fault_in_bursts(void *delivery)
{
    tly_session *session = tly_open("task-clock,page-faults", NULL);
    tly_notify_with(session, "page-faults",
                    &(tly_notify_options){sizeof(tly_notify_options), count_call, .period = 10,
                                          .delivery = *(tly_delivery *)delivery});
    shared = session;
    for (int round = 0; round < ROUNDS; round++) {
        tly_count clock;
        tly_start(session);
        take_faults(4);
        tly_read(session, &clock, 1);
        tly_stop(session);
    }
    running--;
    return NULL;
}

static void dispatch_and_read(void *delivery)
{
    tly_count counts[2];
    if (shared && *(tly_delivery *)delivery == TLY_DELIVER_BY_FD)
        assert_true(tly_notify_dispatch(shared) >= 0);
    if (shared)
        assert_int_equal(tly_read(shared, counts, 2), 0);
}

TEST(another_thread_dispatches_reads_and_closes)
{
    tly_close(test_session("page-faults"));
    tly_delivery deliveries[] = {TLY_DELIVER_BY_FD, TLY_DELIVER_IN_THREAD};
    for (int i = 0; i < 2; i++) {
        shared = NULL;
        calls = 0;
        run_threads(fault_in_bursts, &deliveries[i], 1, dispatch_and_read);
        uint64_t due, delivered;
        assert_int_equal(tly_notify_totals(shared, "page-faults", &due, &delivered), 0);
        assert_int_equal(due, test_value(shared, 1) / 10);
        assert_int_equal(delivered, calls);
        assert_in_range(delivered, 4 * ROUNDS / 10, due);
        tly_close(shared);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_are_read_while_threads_mark_them),
        cmocka_unit_test(another_thread_dispatches_reads_and_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
