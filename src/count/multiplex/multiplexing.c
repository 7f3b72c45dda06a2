#include "count/multiplex/multiplexing.h"

#include "base/random.h"
#include "os/clock.h"

#define SHORTEST_TURN_NS NS_PER_MS
#define KERNEL_TURN_NS (4 * NS_PER_MS) /* a tick, at the most common rate */
#define LONGEST_WATCH_NS NS_PER_SECOND
/* Each thread overflows by its own count, so many short ones may never do so. */
#define LONGEST_SILENCE_NS (20 * NS_PER_MS)

enum {
    TURN_PER_COST = 30 /* with many threads or CPUs turns grow, so that changing them stays cheap */
};

bool turns_are_shuffled(const struct turns *turns)
{
    return turns->round.count && !turns->options.set_of;
}

static void shuffle(struct turns *turns, size_t first)
{
    unsigned *round = turns->round.items;
    for (size_t i = first; i < turns->round.count && turns_are_shuffled(turns); i++) {
        size_t other = i + random_below(&turns->random, turns->round.count - i);
        unsigned set = round[i];
        round[i] = round[other];
        round[other] = set;
    }
}

bool turns_start(struct turns *turns, struct turn_options options, unsigned sets, uint64_t seed)
{
    *turns = (struct turns){.options = options, .random = seed, .pace_ns = KERNEL_TURN_NS};
    for (unsigned i = 0; i < 2 * sets; i++)
        if (!ARRAY_PUSH(&turns->round, 1 + i % sets))
            return false;
    shuffle(turns, 1);
    return true;
}

/* The counter that overflows started a little apart from the one that is read. */
static uint64_t periods_in(uint64_t count, uint64_t period, bool has_overflowed)
{
    return count / period + (has_overflowed && count % period > period / 2);
}

unsigned turns_next(struct turns *turns, uint64_t progress, bool has_overflowed)
{
    if (turns->options.period)
        progress = periods_in(progress, turns->options.period, has_overflowed);
    uint64_t moved = progress - MIN(progress, turns->progress);
    turns->progress += moved;
    /* While every event has its counter there is nothing to learn, so the looks die away. */
    turns->pace_ns = moved ? KERNEL_TURN_NS : MIN(2 * turns->pace_ns, LONGEST_WATCH_NS);
    if (!moved || !turns->round.count)
        return 0;
    turns->hears_overflows &= has_overflowed && moved == 1;
    turns->place = (turns->place + 1) % turns->round.count;
    if (!turns->place)
        shuffle(turns, 0);
    return turns->round.items[turns->place];
}

void turns_schedule(struct turns *turns, uint64_t began_ns, uint64_t ended_ns)
{
    /* One change that was preempted must not stretch the turns that follow. */
    uint64_t cost_ns = MIN(ended_ns - began_ns, 2 * turns->cost_ns + 10 * NS_PER_US);
    turns->cost_ns = (3 * turns->cost_ns + cost_ns) / 4;
    uint64_t length_ns = MAX(SHORTEST_TURN_NS, turns->cost_ns * TURN_PER_COST);
    if (!turns->round.count)
        length_ns = MAX(turns->pace_ns, (ended_ns - began_ns) * TURN_PER_COST);
    else if (turns->hears_overflows)
        length_ns = MAX(length_ns, LONGEST_SILENCE_NS);
    else if (turns->options.length_ns)
        length_ns = turns->options.length_ns;
    turns->due_ns = ended_ns + length_ns;
}

void turns_free(struct turns *turns)
{
    array_free(&turns->round);
}
