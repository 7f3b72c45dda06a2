/* phases SEED [session|region EVENTS]: moves between spells in user mode and spells in the kernel.
 * Given events, it counts them itself about once a millisecond, and prints rows as `stat` would. */
#include "base/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tallyho.h>
#include <unistd.h>

enum {
    STEPS_PER_CALL = 40,
    MOST_EVENTS = 32
};

static tly_session *session;
static tly_count counts[MOST_EVENTS];

static void end_call(void)
{
    tly_region_end("call");
    tly_region_begin("call");
}

static void read_session(void)
{
    tly_read(session, counts, MOST_EVENTS);
}

static int run(uint64_t seed, void (*now_and_then)(void))
{
    static char buffer[1 << 16];
    int zeros = open("/dev/zero", O_RDONLY);
    for (int phase = 0; phase < 16; phase++) {
        for (uint64_t left = 20 + random_below(&seed, 1200); left; left--) {
            if (phase % 2 && read(zeros, buffer, sizeof buffer) < 0)
                return 1;
            for (volatile int spins = phase % 2 ? 0 : 5000; spins; spins--)
                continue;
            if (now_and_then && left % STEPS_PER_CALL == 1)
                now_and_then();
        }
    }
    return 0;
}

static void print_count(const tly_region *region, const tly_count *count, void *unused)
{
    (void)unused;
    if (!region || region->tid < 0)
        printf("{\"event\":\"%s\",\"status\":\"%s\",\"value\":%" PRIu64 ",\"low\":%" PRIu64
               ",\"high\":%" PRIu64 "}\n",
               count->event, tly_status_name(count->status), count->value, count->low, count->high);
}

static int run_in_region(uint64_t seed, const char *events)
{
    return tly_regions_collect(events, NULL) || tly_region_begin("call") || run(seed, end_call) ||
           tly_region_end("call") || tly_regions_read(print_count, NULL);
}

static int run_in_session(uint64_t seed, const char *events)
{
    session = tly_open(events, NULL);
    if (tly_start(session) || run(seed, read_session))
        return 1;
    for (size_t i = 0; i < tly_event_count(session) && i < MOST_EVENTS; i++)
        print_count(NULL, &counts[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    if (argc < 4)
        return run(seed, NULL);
    return strcmp(argv[2], "region") ? run_in_session(seed, argv[3]) : run_in_region(seed, argv[3]);
}
