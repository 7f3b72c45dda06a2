/* What measuring oneself costs: self_costs EVENTS CALLS. Prints "NAME NANOSECONDS" lines. */
#include "base/scope.h"
#include "os/clock.h"
#include "os/perf/kernel.h"
#include "time_calls.h"

#include <tallyho.h>

enum {
    MOST_THREADS = 64,
    MOST_REGIONS = 10000
};

static const char *events;
static long calls;

static tly_session *start_session(void)
{
    tly_session *session = tly_open(events, NULL);
    if (tly_start(session) < 0) {
        tly_print(session, stderr);
        exit(1);
    }
    return session;
}

static double time_reads(tly_session *session)
{
    size_t n = tly_event_count(session);
    tly_count counts[n];
    double cost = TIME_CALLS(calls, tly_read(session, counts, n));
    for (size_t i = 0; i < n; i++) {
        if (counts[i].status != TLY_COUNTED) {
            tly_print(session, stderr);
            exit(1);
        }
    }
    return cost;
}

static double time_system_call(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
    AUTO_CLOSE int fd = kernel_perf_open(&attr, 0, -1, -1, 0);
    if (fd < 0)
        exit(1);
    uint64_t value;
    return TIME_CALLS(calls, read(fd, &value, sizeof value));
}

static double time_region(void)
{
    return TIME_CALLS(calls, (tly_region_begin("solve"), tly_region_end("solve")));
}

static double time_regions(int count)
{
    static char names[MOST_REGIONS][8];
    for (int i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "r%05d", i);
        tly_region_begin(names[i]);
        tly_region_end(names[i]);
    }
    int next = 0;
    return TIME_CALLS(calls, (tly_region_begin(names[next]), tly_region_end(names[next]),
                              next = next + 1 < count ? next + 1 : 0));
}

struct worker {
    pthread_t thread;
    pthread_barrier_t *barrier;
    double region_ns;
};

static void *work(void *context)
{
    struct worker *worker = context;
    tly_region_begin("solve");
    tly_region_end("solve");
    pthread_barrier_wait(worker->barrier);
    worker->region_ns = time_region();
    pthread_barrier_wait(worker->barrier);
    return NULL;
}

static double time_threads(int count)
{
    struct worker workers[MOST_THREADS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count);
    for (int i = 0; i < count; i++) {
        workers[i].barrier = &barrier;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            exit(1);
    }
    double sum = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        sum += workers[i].region_ns;
    }
    return sum / count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    events = argv[1];
    calls = strtol(argv[2], NULL, 10);
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    tly_session *session = start_session();
    printf("open %ju\n", (uintmax_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
    printf("read %.1f\n", time_reads(session));
    tly_close(session);
    printf("system_call %.1f\n", time_system_call());
    printf("idle_region %.1f\n", time_region());

    if (tly_regions_collect(events, NULL) < 0)
        return 1;
    printf("region %.1f\n", time_region());
    tly_region_begin("outer");
    printf("nested_region %.1f\n", time_region());
    tly_region_end("outer");
    printf("one_region %.1f\n", time_regions(1));
    printf("many_regions %.1f\n", time_regions(MOST_REGIONS));
    printf("one_thread %.1f\n", time_threads(1));
    printf("many_threads %.1f\n", time_threads(MOST_THREADS));
    return 0;
}
