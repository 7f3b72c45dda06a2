#include "count/multiplex/multiplexing.h"

#include "base/random.h"
#include "os/clock.h"

#define SHORTEST_SLICE_NS NS_PER_MS
#define KERNEL_SLICE_NS (4 * NS_PER_MS) /* a tick, at the most common rate */
#define LONGEST_WATCH_NS NS_PER_SECOND
/* Each thread overflows by its own count, so many short ones may never do so. */
#define LONGEST_SILENCE_NS (20 * NS_PER_MS)

enum {
    SLICE_PER_COST =
        30 /* with many threads or CPUs time slices grow, so that changing them stays cheap */
};

bool multiplexing_is_shuffled(const struct multiplexing *multiplexing)
{
    return multiplexing->round.count && !multiplexing->options.set_of;
}

static void shuffle(struct multiplexing *multiplexing, size_t first)
{
    unsigned *round = multiplexing->round.items;
    for (size_t i = first; i < multiplexing->round.count && multiplexing_is_shuffled(multiplexing);
         i++) {
        size_t other = i + random_below(&multiplexing->random, multiplexing->round.count - i);
        unsigned set = round[i];
        round[i] = round[other];
        round[other] = set;
    }
}

bool multiplexing_start(struct multiplexing *multiplexing, struct multiplex_options options,
                        unsigned sets, uint64_t seed)
{
    *multiplexing =
        (struct multiplexing){.options = options, .random = seed, .pace_ns = KERNEL_SLICE_NS};
    for (unsigned i = 0; i < 2 * sets; i++)
        if (!ARRAY_PUSH(&multiplexing->round, 1 + i % sets))
            return false;
    shuffle(multiplexing, 1);
    return true;
}

/* The counter that overflows started a little apart from the one that is read. */
static uint64_t periods_in(uint64_t count, uint64_t period, bool has_overflowed)
{
    return count / period + (has_overflowed && count % period > period / 2);
}

unsigned multiplexing_next(struct multiplexing *multiplexing, uint64_t progress,
                           bool has_overflowed)
{
    if (multiplexing->options.period)
        progress = periods_in(progress, multiplexing->options.period, has_overflowed);
    uint64_t moved = progress - MIN(progress, multiplexing->progress);
    multiplexing->progress += moved;
    /* While every event has its counter there is nothing to learn, so the looks die away. */
    multiplexing->pace_ns =
        moved ? KERNEL_SLICE_NS : MIN(2 * multiplexing->pace_ns, LONGEST_WATCH_NS);
    if (!moved || !multiplexing->round.count)
        return 0;
    multiplexing->hears_overflows &= has_overflowed && moved == 1;
    multiplexing->place = (multiplexing->place + 1) % multiplexing->round.count;
    if (!multiplexing->place)
        shuffle(multiplexing, 0);
    return multiplexing->round.items[multiplexing->place];
}

void multiplexing_schedule(struct multiplexing *multiplexing, uint64_t began_ns, uint64_t ended_ns)
{
    /* One change that was preempted must not stretch the time slices that follow. */
    uint64_t cost_ns = MIN(ended_ns - began_ns, 2 * multiplexing->cost_ns + 10 * NS_PER_US);
    multiplexing->cost_ns = (3 * multiplexing->cost_ns + cost_ns) / 4;
    uint64_t length_ns = MAX(SHORTEST_SLICE_NS, multiplexing->cost_ns * SLICE_PER_COST);
    if (!multiplexing->round.count)
        length_ns = MAX(multiplexing->pace_ns, (ended_ns - began_ns) * SLICE_PER_COST);
    else if (multiplexing->hears_overflows)
        length_ns = MAX(length_ns, LONGEST_SILENCE_NS);
    else if (multiplexing->options.length_ns)
        length_ns = multiplexing->options.length_ns;
    multiplexing->due_ns = ended_ns + length_ns;
}

void multiplexing_free(struct multiplexing *multiplexing)
{
    array_free(&multiplexing->round);
}
