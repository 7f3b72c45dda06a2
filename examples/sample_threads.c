/* Four threads sample their own page faults, while the main thread drains their buffers. The
 * buffers are tiny, and still nothing is lost, because a thread waits while its buffer is full. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tallyho.h>
#include <unistd.h>

enum {
    THREADS = 4,
    PAGES = 5000
};

static tly_sampler *sampler;
static atomic_int working = THREADS;

static void check(int code, const tly_error *error)
{
    if (code >= 0)
        return;
    fprintf(stderr, "%s\n%s\n", error->message, error->hint);
    exit(1);
}

static void *touch_pages(void *unused)
{
    tly_error error;
    check(tly_sampler_add_thread(sampler, 0, &error), &error);
    size_t page = getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)memory)[i * page] = 1;
    working--;
    return unused;
}

static void add_up(const tly_sample *sample, void *faults)
{
    *(uint64_t *)faults += sample->period;
}

int main(void)
{
    tly_error error;
    tly_sampler_options options = {.size = sizeof options,
                                   .period = 10,
                                   .buffer_pages = 1,
                                   .flags = TLY_SAMPLE_BLOCK | TLY_SAMPLE_OTHERS_ONLY};
    check(tly_sampler_open(&sampler, "page-faults", &options, &error), &error);
    check(tly_sampler_start(sampler, &error), &error);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, touch_pages, NULL);
    uint64_t faults = 0;
    while (working) {
        poll(&(struct pollfd){tly_sampler_fd(sampler), POLLIN, 0}, 1, 100);
        tly_sampler_drain(sampler, add_up, &faults);
    }
    check(tly_sampler_stop(sampler, &error), &error);
    tly_sampler_drain(sampler, add_up, &faults);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    tly_sampled_thread rows[THREADS];
    int count = tly_sampler_threads(sampler, rows, THREADS);
    for (int i = 0; i < count; i++)
        printf("thread %d: %ju samples in %ju batches, %ju lost\n", rows[i].tid,
               (uintmax_t)rows[i].kept, (uintmax_t)rows[i].batches, (uintmax_t)rows[i].lost);
    printf("about %ju page faults\n", (uintmax_t)faults);
    return tly_sampler_close(sampler) < 0;
}
