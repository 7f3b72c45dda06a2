/* The sampling library on the real kernel, and the decoder on any bytes. */
#include "base/array.h"
#include "base/random.h"
#include "os/perf/decode.h"
#include "support/test.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tallyho.h>
#include <unistd.h>

enum {
    THREADS = 6,
    PAGES = 2000
};

static tly_sampler *sampler;
static char *memory;
static atomic_int working;

static void open_sampler(const char *events, uint32_t flags, int pid)
{
    tly_sampler_options options = {sizeof options, .period = 1, .buffer_pages = 2,
                                   .flags = flags | TLY_SAMPLE_ADDRESSES, .pid = pid};
    int code = tly_sampler_open(&sampler, events, &options, &test_error);
    if (code == -EACCES || code == -EPERM || code == -ENOSYS)
        SKIP("%s", test_error.message);
    assert_ok(code);
    assert_ok(tly_sampler_start(sampler, &test_error));
}

static size_t memory_size(void)
{
    return (size_t)THREADS * PAGES * getpagesize();
}

static int map_memory(__attribute__((unused)) void **state)
{
    if (memory)
        munmap(memory, memory_size());
    memory = mmap(NULL, memory_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, memory_size(), MADV_NOHUGEPAGE);
    return memory == MAP_FAILED;
}

static void touch_share(size_t share)
{
    for (size_t page = share * PAGES; page < (share + 1) * PAGES; page++)
        ((volatile char *)memory)[page * getpagesize()] = 1;
}

struct tally {
    uint64_t samples, pages, other_counts;
    bool is_seen[THREADS * PAGES];
    int owners[THREADS];
};

static void count_sample(const tly_sample *sample, void *context)
{
    struct tally *tally = context;
    tally->samples++;
    tally->other_counts += sample->count_count == 2 ? sample->counts[1] : 0;
    size_t page = (sample->address - (uintptr_t)memory) / getpagesize();
    if (page >= LENGTH_OF(tally->is_seen))
        return;
    tally->pages += !tally->is_seen[page];
    tally->is_seen[page] = true;
    int *owner = &tally->owners[page / PAGES];
    *owner = *owner ?: sample->tid;
    assert_int_equal(sample->tid, *owner);
}

static void drain(struct tally *tally, int timeout_ms)
{
    poll(&(struct pollfd){tly_sampler_fd(sampler), POLLIN, 0}, 1, timeout_ms);
    assert_true(tly_sampler_drain(sampler, count_sample, tally) >= 0);
}

/* The threads' rows add up to the totals, and those to what the callback saw. */
static tly_sample_books finish(struct tally *tally, int thread_count)
{
    assert_ok(tly_sampler_stop(sampler, &test_error));
    drain(tally, 0);
    tly_sample_books stats;
    tly_sampled_thread rows[THREADS + 2];
    assert_ok(tly_sampler_books(sampler, &stats));
    int count = tly_sampler_threads(sampler, rows, LENGTH_OF(rows));
    assert_in_range(count, thread_count, LENGTH_OF(rows));
    uint64_t kept = 0, lost = 0;
    for (int i = 0; i < count; i++) {
        kept += rows[i].kept;
        lost += rows[i].lost;
        assert_true(rows[i].batches <= stats.wakeups);
    }
    assert_int_equal(kept, stats.kept);
    assert_int_equal(lost, stats.lost);
    assert_int_equal(tally->samples, stats.kept);
    assert_ok(tly_sampler_close(sampler));
    return stats;
}

TEST(what_does_not_fit_is_counted_as_lost)
{
    static struct tally tally;
    open_sampler("page-faults:u", 0, 0);
    touch_share(0);
    tly_sample_books stats = finish(&tally, 1);
    assert_in_range(stats.kept, 1, PAGES - 1);
    if (stats.is_loss_exact) /* sanitizers add faults of their own */
        assert_in_range(stats.kept + stats.lost, PAGES, 2 * PAGES);
}

static void *touch_in_thread(void *share)
{
    if (!sampler || tly_sampler_add_thread(sampler, 0, NULL) == 0)
        touch_share((uintptr_t)share);
    working--;
    return NULL;
}

static void start_threads(pthread_t threads[THREADS])
{
    working = THREADS;
    for (uintptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, touch_in_thread, (void *)i))
            abort();
}

static void join_threads(const pthread_t threads[THREADS])
{
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

TEST(blocked_threads_of_this_program_lose_nothing)
{
    static struct tally tally;
    open_sampler("page-faults:u", TLY_SAMPLE_BLOCK | TLY_SAMPLE_OTHERS_ONLY, 0);
    pthread_t threads[THREADS];
    start_threads(threads);
    /* A thread stops only if the drains fall behind. */
    for (tly_sample_books early = {0}; working && !early.stops; usleep(1000))
        assert_ok(tly_sampler_books(sampler, &early));
    while (working)
        drain(&tally, 10);
    tly_sample_books stats = finish(&tally, THREADS);
    join_threads(threads);
    assert_int_equal(tally.pages, THREADS * PAGES);
    assert_int_equal(stats.lost, 0);
    assert_true(stats.stops > 0);
}

TEST(another_process_and_its_new_threads_lose_nothing)
{
    static struct tally tally;
    int go[2] = {-1, -1}, done[2] = {-1, -1};
    assert_false(pipe(go) || pipe(done));
    sampler = NULL;
    pid_t child = fork();
    if (!child) {
        pthread_t threads[THREADS];
        close(go[1]);
        if (read(go[0], &(char){0}, 1) == 1) {
            start_threads(threads);
            join_threads(threads);
        }
        close(done[1]);
        _exit((int)read(go[0], &(char){0}, 1));
    }
    close(done[1]);
    open_sampler("page-faults:u", TLY_SAMPLE_BLOCK, child);
    assert_int_equal(write(go[1], "", 1), 1);
    while (!poll(&(struct pollfd){done[0], POLLIN, 0}, 1, 0))
        drain(&tally, 10);
    assert_int_equal(finish(&tally, THREADS + 1).lost, 0);
    assert_int_equal(tally.pages, THREADS * PAGES);
    close(go[1]);
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_int_equal(status, 0);
}

TEST(other_events_are_read_with_each_sample)
{
    static struct tally tally;
    open_sampler("page-faults:u,minor-faults:u", 0, 0);
    for (size_t page = 0; page < 100; page++) {
        ((volatile char *)memory)[page * getpagesize()] = 1;
        drain(&tally, 0);
    }
    finish(&tally, 1);
    assert_int_equal(tally.pages, 100);
    assert_in_range(tally.other_counts, 99, tally.samples);
}

TEST(bad_options_are_refused_with_their_cause)
{
    tly_sampler_options options = {sizeof options, .buffer_pages = 3};
    assert_int_equal(tly_sampler_open(&sampler, "page-faults", &options, &test_error), -EINVAL);
    assert_contains(test_error.message, "power of two");
    assert_null(sampler);
    assert_true(tly_sampler_open(&sampler, NULL, NULL, &test_error) < 0);
    assert_true(tly_sampler_open(&sampler, "duration_time", NULL, &test_error) < 0);
    assert_contains(test_error.message, "duration_time");
}

static void assert_inside(struct cursor part, struct cursor whole)
{
    assert_true(!cursor_left(&part) || (part.at >= whole.at && part.end <= whole.end));
}

TEST(no_bytes_lead_the_decoder_outside_its_record)
{
    uint64_t seed = 1, words[48];
    size_t accepted = 0;
    for (int round = 0; round < 50000; round++) {
        struct perf_event_attr attr = {.sample_type = random_next(&seed) % PERF_SAMPLE_MAX,
                                       .read_format = random_below(&seed, PERF_FORMAT_MAX),
                                       .sample_regs_user = random_below(&seed, 16),
                                       .sample_id_all = true};
        for (size_t i = 0; i < LENGTH_OF(words); i++)
            words[i] = random_below(&seed, 8) ? random_below(&seed, 9) : random_next(&seed);
        struct cursor body = cursor_over(words, random_below(&seed, sizeof words)), rest = body;
        struct sample sample;
        if (sample_id_decode(&attr, &rest, &sample.origin))
            assert_int_equal(cursor_left(&rest) + sample_id_size(&attr), cursor_left(&body));
        if (!sample_decode(&attr, body, &sample))
            continue;
        accepted++;
        const struct cursor parts[] = {sample.counters, sample.callchain,
                                       sample.raw,      sample.branches,
                                       sample.stack,    sample.user_registers.values};
        for (size_t i = 0; i < LENGTH_OF(parts); i++)
            assert_inside(parts[i], body);
    }
    assert_in_range(accepted, 1000, 49000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(what_does_not_fit_is_counted_as_lost, map_memory),
        cmocka_unit_test_setup(blocked_threads_of_this_program_lose_nothing, map_memory),
        cmocka_unit_test_setup(another_process_and_its_new_threads_lose_nothing, map_memory),
        cmocka_unit_test_setup(other_events_are_read_with_each_sample, map_memory),
        cmocka_unit_test(bad_options_are_refused_with_their_cause),
        cmocka_unit_test(no_bytes_lead_the_decoder_outside_its_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
