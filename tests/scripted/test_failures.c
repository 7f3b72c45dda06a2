/* Fails each allocation and system call in turn. The result must be the right number or none, with
 * a reason, and nothing may stay open. The sanitized build adds the check for leaked memory. */
#include "support/test.h"

#include "base/scope.h"
#include "measure/regions.h"
#include "scripted/kernel/script.h"
#include "support/inside.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define EVENTS "instructions,cycles,task-clock,page-faults,context-switches"

enum {
    STEP = 1000 /* what every event counts in a test's work */
};

/* Shared, so that a child's sweep can be followed. */
static struct sweep {
    long calls_left; /* before the one that fails; negative if none will */
    bool has_failed;
} * sweep;

static bool fails_now(void)
{
    if (!sweep || sweep->calls_left < 0 || sweep->calls_left-- > 0)
        return false;
    errno = ENOMEM;
    return sweep->has_failed = true;
}

#define WRAP(type, name, failure, parameters, ...)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails_now() ? (failure) : __real_##name(__VA_ARGS__);                               \
    }

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list rest), text, format, rest)
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int protection, int flags, int fd, off_t from),
     at, size, protection, flags, fd, from)
WRAP(int, madvise, -1, (void *at, size_t size, int advice), at, size, advice)
WRAP(int, fcntl, -1, (int fd, int request, long argument), fd, request, argument)
WRAP(int, epoll_create1, -1, (int flags), flags)
WRAP(int, epoll_ctl, -1, (int poll, int request, int fd, struct epoll_event *interest),
     poll, request, fd, interest)
WRAP(int, shmget, -1, (key_t key, size_t size, int flags), key, size, flags)
WRAP(void *, shmat, (void *)-1, (int segment, const void *at, int flags), segment, at, flags)
#ifdef SWEEPS_THREAD_KEYS
WRAP(int, pthread_key_create, EAGAIN, (pthread_key_t *key, void (*end)(void *)), key, end)
WRAP(int, pthread_setspecific, ENOMEM, (pthread_key_t key, const void *value), key, value)
#endif
/* clang-format on */

static int on_open(struct scripted_event *event)
{
    event->enabled_ns = event->running_ns = 1;
    return fails_now() ? -EMFILE : 0;
}

static int on_use(struct scripted_event *event)
{
    (void)event;
    return fails_now() ? -EIO : 0;
}

static int on_ioctl(struct scripted_event *event, unsigned long request, uintptr_t argument)
{
    (void)request, (void)argument;
    return on_use(event);
}

static void work(void)
{
    ARRAY_EACH (event, &script.events) {
        (*event)->value += STEP;
        if ((*event)->page)
            (*event)->page->lock += 2;
    }
}

static bool is_right_or_explained(const tly_count *count)
{
    /* Within a stretch, task-clock is carried forward by the real clock. */
    if (count->status == TLY_COUNTED)
        return count->value == STEP || !strcmp(count->unit, "ns");
    return sweep->has_failed && count->reason && count->reason[0];
}

static bool all_is_closed(void)
{
    ARRAY_EACH (event, &script.events)
        if ((*event)->is_open || (*event)->page)
            return false;
    return true;
}

static void run_sweep(void (*attempt)(void))
{
    long failures = 0;
    for (sweep->has_failed = true; sweep->has_failed; failures++) {
        sweep->calls_left = -1;
        script_reset(NULL);
        script_core_pmu("cpu", PERF_TYPE_RAW, NULL);
        script.on_open = on_open;
        script.on_read = script.on_map = on_use;
        script.on_ioctl = on_ioctl;
        *sweep = (struct sweep){failures};
        attempt();
    }
    sweep->calls_left = -1;
    assert_true(failures > 30);
}

static void ignore(const tly_overflow *overflow, void *context)
{
    (void)overflow, (void)context;
}

static void use_session(void)
{
    tly_session *session = tly_open(EVENTS, NULL);
    tly_notify(session, "page-faults", 100, ignore, NULL);
    tly_notify_with(session, "cycles",
                    &(tly_notify_options){sizeof(tly_notify_options), ignore, .period = 100,
                                          .delivery = TLY_DELIVER_BY_FD});
    tly_start(session);
    tly_notify_period(session, "cycles", 200);
    work();
    tly_count counts[5];
    tly_read(session, counts, LENGTH_OF(counts));
    tly_stop(session);
    int code = tly_read(session, counts, LENGTH_OF(counts));
    assert_int_equal(code < 0, tly_session_error(session) != NULL);
    for (size_t i = 0; i < LENGTH_OF(counts); i++)
        assert_true(is_right_or_explained(&counts[i]) &&
                    (!code || counts[i].status != TLY_COUNTED));
    tly_close(session);
    assert_true(all_is_closed());
}

TEST(a_session_with_notifications_survives_each_failure)
{
    run_sweep(use_session);
}

static void *mark_region(void *unused)
{
    tly_region_begin("work");
    work();
    tly_region_end("work");
    return unused;
}

static void check_count(const tly_region *region, const tly_count *count, void *verdict)
{
    (void)region;
    *(int *)verdict = *(int *)verdict >= 0 && is_right_or_explained(count) ? 1 : -1;
}

static bool use_regions(void *unused)
{
    tly_error error;
    if (tly_regions_collect(EVENTS, &error) < 0)
        return sweep->has_failed && error.message[0];
    pthread_t thread;
    if (pthread_create(&thread, NULL, mark_region, unused) || pthread_join(thread, NULL))
        return false;
    int verdict = 0, code = tly_regions_read(check_count, &verdict);
    return all_is_closed() && (code < 0 ? sweep->has_failed : verdict > 0);
}

/* A process collects only once. */
static void use_regions_in_child(void)
{
    test_in_child(use_regions, NULL);
}

TEST(regions_survive_each_failure)
{
    run_sweep(use_regions_in_child);
}

/* One process plays both `tallyho stat` and its command. */
static bool share_regions(void *unused)
{
    AUTO(event_list_free) struct event_list events = {0};
    if (event_list_parse(&events, EVENTS, NULL, NULL) < 0)
        return sweep->has_failed;
    AUTO(regions_close) struct regions regions = {0};
    struct measure_request request = {
        .events = &events, .target.argv = (char *[]){"true", NULL}, .wants_regions = true};
    regions_open(&regions, &request, false);
    pthread_t thread;
    if (putenv(regions.variable) || pthread_create(&thread, NULL, mark_region, unused) ||
        pthread_join(thread, NULL))
        return false;
    AUTO(array_free) row_list rows = {0};
    if (regions_take_rows(&regions, &request, &rows, NULL) < 0)
        return sweep->has_failed;
    ARRAY_EACH (row, &rows)
        if (!is_right_or_explained(&row->count))
            return false;
    return all_is_closed() && rows.count;
}

static void share_regions_in_child(void)
{
    test_in_child(share_regions, NULL);
}

TEST(regions_under_stat_survive_each_failure)
{
    run_sweep(share_regions_in_child);
}

int main(void)
{
    struct sweep *shared =
        mmap(NULL, sizeof *sweep, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared->calls_left = -1;
    sweep = shared;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_with_notifications_survives_each_failure),
        cmocka_unit_test(regions_survive_each_failure),
        cmocka_unit_test(regions_under_stat_survive_each_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
