/* libtallyho in a program that measures itself. */
#include "counters.h"

#include <poll.h>
#include <tallyho.h>

enum {
    TURNS = 1000000
};

static void reads(void)
{
    tly_session *session = tly_open("instructions,branches,cycles", NULL);
    tly_count counts[3];
    assert(!tly_start(session));
    for (uint64_t round = 1; round <= 3; round++) {
        spin(TURNS);
        assert(tly_read(session, counts, 3) >= 0);
        EXPECT_BETWEEN(counts[0].value, 2 * TURNS * round, 2 * TURNS * round + 20000);
        EXPECT_BETWEEN(counts[1].value, TURNS * round, TURNS * round + 5000);
        EXPECT_BETWEEN(counts[2].value, TURNS / 2 * round, 2 * TURNS * round);
        for (int i = 0; i < 3; i++) {
            EXPECT(counts[i].status, TLY_COUNTED);
            EXPECT(counts[i].source, i < 2 ? TLY_SOURCE_EXACT : TLY_SOURCE_SIMULATED);
        }
    }
    tly_print(session, stdout);
    tly_close(session);
}

static void count_call(const tly_overflow *overflow, void *calls)
{
    uint64_t call = ++*(uint64_t *)calls;
    EXPECT(overflow->counts[0].value, call * 100000);
    EXPECT(overflow->missed, 0);
}

static void notifies(void)
{
    uint64_t calls = 0;
    tly_session *session = tly_open("instructions", NULL);
    assert(!tly_notify(session, "instructions", 100000, count_call, &calls) && !tly_start(session));
    spin(TURNS);
    tly_count count;
    assert(!tly_stop(session) && tly_read(session, &count, 1) >= 0 && calls >= 20);
    EXPECT(calls, count.value / 100000);
    tly_close(session);
}

static void check_region(const tly_region *region, const tly_count *count, void *rows)
{
    assert(!strcmp(region->name, "loop") && count->status == TLY_COUNTED);
    EXPECT(count->source, TLY_SOURCE_EXACT);
    EXPECT_BETWEEN(count->value, 6 * TURNS - 100, 6 * TURNS + 100);
    ++*(int *)rows;
}

static void collects_regions(void)
{
    int rows = 0;
    assert(!tly_regions_collect("instructions", NULL));
    for (int i = 0; i < 3; i++) {
        tly_region_begin("loop");
        spin(TURNS);
        tly_region_end("loop");
    }
    assert(tly_regions_read(check_region, &rows) >= 0 && rows == 2); /* the thread, and the sum */
}

static void check_empty_region(const tly_region *region, const tly_count *count, void *rows)
{
    assert(region->calls == 10 && count->source == TLY_SOURCE_EXACT);
    EXPECT(count->value, 0);
    ++*(int *)rows;
}

static void leaves_the_markers_out_of_every_exact_event(void)
{
    int rows = 0;
    assert(!tly_regions_collect("loads,stores,calls,bytes-loaded,L1-dcache-loads", NULL));
    for (int i = 0; i < 10; i++) {
        tly_region_begin("empty");
        tly_region_end("empty");
    }
    assert(tly_regions_read(check_empty_region, &rows) >= 0 && rows == 2 * 5);
}

static void note_sample(const tly_sample *sample, void *samples)
{
    EXPECT(sample->period, 10000);
    ++*(int *)samples;
}

static void sample_with(uint32_t flags)
{
    int samples = 0;
    tly_sampler *sampler;
    tly_sample_books books;
    tly_error error = {0};
    tly_sampler_options options = {sizeof options, 10000, .buffer_pages = 8, .flags = flags};
    if (tly_sampler_open(&sampler, "instructions", &options, &error) ||
        tly_sampler_start(sampler, &error))
        exit(fprintf(stderr, "%s\n", error.message));
    struct pollfd news = {tly_sampler_fd(sampler), POLLIN};
    for (int i = 0; i < 100; i++) {
        spin(TURNS / 10);
        if (poll(&news, 1, 0))
            tly_sampler_drain(sampler, note_sample, &samples);
    }
    assert(samples && !tly_sampler_stop(sampler, NULL));
    tly_sampler_drain(sampler, note_sample, &samples);
    assert(!tly_sampler_books(sampler, &books) && !books.lost && (int)books.kept == samples);
    EXPECT_BETWEEN(samples, 2000, 2300);
    assert(!tly_sampler_close(sampler));
}

static void samples(void)
{
    sample_with(0);
    sample_with(TLY_SAMPLE_STACKS | TLY_SAMPLE_BLOCK);
}

MAIN(CASE(reads), CASE(notifies), CASE(collects_regions),
     CASE(leaves_the_markers_out_of_every_exact_event), CASE(samples))
