/* What each public function costs at a size: library_costs SIZE MANY RECORDING. Prints "NAME
 * NANOSECONDS" lines. self_costs has the markers and a thread's reading of itself. */
#include "base/scope.h"
#include "time_calls.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tallyho.h>
#include <tallyho/measure.h>
#include <tallyho/tools.h>

#define SHOW(name, calls, expression) printf(name " %.1f\n", TIME_CALLS(calls, expression))

/* For what can't be done twice. */
#define SHOW_ONCE(name, expression)                                                                \
    ({                                                                                             \
        uint64_t start_ = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);                                  \
        (void)(expression);                                                                        \
        printf(name " %ju\n", (uintmax_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_));       \
    })

static long size;
static FILE *nowhere;
static uint64_t visits;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static void close_session(tly_session *session)
{
    const tly_error *error = tly_session_error(session);
    require(!error, error ? error->message : "");
    tly_close(session);
}

static void take_faults(long count)
{
    static volatile char page[1 << 16] __attribute__((aligned(1 << 16)));
    for (; count; count--) {
        page[0] = 1;
        madvise((void *)page, sizeof page, MADV_DONTNEED);
    }
}

static void visit_part(const tly_part *part, const tly_count *count, void *context)
{
    visits += part && count && !context;
}

static void visit_overflow(const tly_overflow *overflow, void *context)
{
    visits += overflow && !context;
}

static void visit_region(const tly_region *region, const tly_count *count, void *context)
{
    visits += region && count && !context;
}

static void visit_sample(const tly_sample *sample, void *context)
{
    visits += sample && !context;
}

static int visit_stack(const tly_profile_stack *stack, void *context)
{
    visits += stack && !context;
    return 0;
}

static void time_own_session(void)
{
    const char *events = "task-clock,page-faults";
    SHOW("tly_open+tly_close", 100, close_session(tly_open(events, NULL)));
    tly_session *session = tly_open(events, NULL);
    SHOW("tly_start+tly_stop", 1000, (tly_start(session), tly_stop(session)));
    SHOW("tly_print", 1000, tly_print(session, nowhere));
    close_session(session);
}

static void time_command_session(char *many)
{
    char threads[32];
    snprintf(threads, sizeof threads, "%ld", size);
    tly_options options = {sizeof options, (char *[]){many, "threads", threads, NULL},
                           .split = TLY_SPLIT_THREAD};
    tly_session *session;
    SHOW_ONCE("tly_open_command", session = tly_open("task-clock,page-faults", &options));
    SHOW_ONCE("tly_start+tly_wait", (tly_start(session), tly_wait(session)));
    tly_count counts[2];
    SHOW("tly_read", 10, tly_read(session, counts, 2));
    SHOW("tly_read_parts", 10, tly_read_parts(session, visit_part, NULL));
    SHOW_ONCE("tly_close", close_session(session));
}

static void time_simulation(char *many)
{
    char regions[32];
    snprintf(regions, sizeof regions, "%ld", size);
    tly_measure_options options = {sizeof options, "cycles,instructions", .model = ""};
    tly_measurement *result;
    SHOW_ONCE("tly_measure",
              result = tly_measure((char *[]){many, "regions", regions, NULL}, &options, NULL));
    if (!result) /* only x86-64 has the simulator */
        return;
    SHOW("tly_measurement_print", 10, tly_measurement_print(result, nowhere));
    SHOW_ONCE("tly_measurement_close", tly_measurement_close(result));
}

static void time_notifications(void)
{
    tly_session *session = tly_open("page-faults", NULL);
    SHOW("tly_notify", 100, tly_notify(session, "page-faults", 1, visit_overflow, NULL));
    tly_start(session);
    SHOW("notified_faults", 10, take_faults(size));
    SHOW("tly_notify_period", 1000, tly_notify_period(session, "page-faults", 1));
    tly_notify_options options = {sizeof options, visit_overflow, .period = 1,
                                  .delivery = TLY_DELIVER_BY_FD};
    tly_notify_with(session, "page-faults", &options);
    take_faults(size);
    SHOW_ONCE("tly_notify_dispatch", tly_notify_dispatch(session));
    uint64_t due, delivered;
    SHOW("tly_notify_totals", 1000, tly_notify_totals(session, "page-faults", &due, &delivered));
    close_session(session);
}

static void time_regions(void)
{
    SHOW_ONCE("tly_regions_collect", require(!tly_regions_collect("task-clock", NULL), "collect"));
    for (long i = 0; i < size; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %ld", i);
        tly_region_begin(name);
        tly_region_end(name);
    }
    SHOW("tly_regions_read", 10, tly_regions_read(visit_region, NULL));
    SHOW("tly_regions_print", 10, tly_regions_print(nowhere));
}

static void *join_sampler(void *sampler)
{
    require(!tly_sampler_add_thread(sampler, 0, NULL), "tly_sampler_add_thread");
    return NULL;
}

static void come_and_go(tly_sampler *sampler)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, join_sampler, sampler), "pthread_create");
    pthread_join(thread, NULL);
    tly_sampler_drain(sampler, visit_sample, NULL);
}

static void time_sampler(void)
{
    tly_sampler_options options = {sizeof options, .period = 1, .flags = TLY_SAMPLE_STACKS};
    tly_sampler *sampler;
    SHOW_ONCE("tly_sampler_open", tly_sampler_open(&sampler, "page-faults", &options, NULL));
    require(sampler, "tly_sampler_open");
    SHOW("tly_sampler_start+stop", 1000,
         (tly_sampler_start(sampler, NULL), tly_sampler_stop(sampler, NULL)));
    tly_sampler_start(sampler, NULL);
    take_faults(size);
    SHOW_ONCE("tly_sampler_drain", tly_sampler_drain(sampler, visit_sample, NULL));
    SHOW("tly_sampler_add_thread+drain", size, come_and_go(sampler));
    tly_sample_books stats;
    SHOW("tly_sampler_books", 100, tly_sampler_books(sampler, &stats));
    AUTO_FREE tly_sampled_thread *threads = calloc(size, sizeof *threads);
    SHOW("tly_sampler_threads", 100, tly_sampler_threads(sampler, threads, size));
    SHOW_ONCE("tly_sampler_close", tly_sampler_close(sampler));
}

static void time_profile(const char *path)
{
    tly_profile *profile;
    SHOW_ONCE("tly_profile_open", profile = tly_profile_open(path, NULL, NULL));
    require(profile, "tly_profile_open");
    SHOW("tly_profile_function_at", 100000, tly_profile_function_at(profile, 0, 0));
    SHOW("tly_profile_visit_stacks", 10, tly_profile_visit_stacks(profile, 0, visit_stack, NULL));
    SHOW_ONCE("tly_profile_close", tly_profile_close(profile));
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size = strtol(argv[1], NULL, 10);
    nowhere = fopen("/dev/null", "w");
    time_own_session();
    time_command_session(argv[2]);
    time_simulation(argv[2]);
    time_notifications();
    time_sampler();
    time_regions();
    time_profile(argv[3]);
    return !visits;
}
