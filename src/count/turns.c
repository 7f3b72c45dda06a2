#include "count/turns.h"

#include "base/random.h"
#include "os/clock.h"

#define SHORTEST_TURN_NS NS_PER_MS
enum {
    TURN_PER_COST = 30 /* with many threads or CPUs turns grow, so that changing them stays cheap */
};

static void shuffle(struct turns *turns, size_t first)
{
    unsigned *round = turns->round.items;
    for (size_t i = first; i < turns->round.count && !turns->options.set_of; i++) {
        size_t other = i + random_below(&turns->random, turns->round.count - i);
        unsigned set = round[i];
        round[i] = round[other];
        round[other] = set;
    }
}

bool turns_start(struct turns *turns, struct turn_options options, unsigned sets, uint64_t seed)
{
    *turns = (struct turns){.options = options, .random = seed};
    for (unsigned i = 0; i < 2 * sets; i++)
        if (!ARRAY_PUSH(&turns->round, 1 + i % sets))
            return false;
    shuffle(turns, 1);
    return true;
}

unsigned turns_next(struct turns *turns, uint64_t progress)
{
    uint64_t period = turns->options.period;
    if (period ? progress / period == turns->progress / period : progress == turns->progress)
        return 0;
    turns->progress = progress;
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
    turns->due_ns = ended_ns + (turns->options.length_ns
                                    ?: MAX(SHORTEST_TURN_NS, turns->cost_ns * TURN_PER_COST));
}

void turns_free(struct turns *turns)
{
    array_free(&turns->round);
}
