#include "count/multiplex/multiplexing.h"

#include "base/random.h"
#include "os/clock.h"

#define SHORTEST_SLICE_NS NS_PER_MS
#define KERNEL_SLICE_NS (4 * NS_PER_MS) /* a tick, at the most common rate */
#define LONGEST_POLL_NS NS_PER_SECOND
/* Each thread overflows by its own count, so many short ones may never do so. */
#define LONGEST_SILENCE_NS (20 * NS_PER_MS)

enum {
    SLICE_PER_COST = 30 /* a time slice lasts at least this many times the cost of a switch */
};

bool multiplexing_is_shuffled(const struct multiplexing *self)
{
    return self->round.count && !self->options.set_of;
}

static void shuffle(struct multiplexing *self, size_t first)
{
    unsigned *round = self->round.items;
    for (size_t i = first; i < self->round.count && multiplexing_is_shuffled(self); i++) {
        size_t other = i + random_below(&self->random, self->round.count - i);
        unsigned set = round[i];
        round[i] = round[other];
        round[other] = set;
    }
}

bool multiplexing_start(struct multiplexing *self, struct multiplex_options options, unsigned sets,
                        uint64_t seed)
{
    *self = (struct multiplexing){.options = options, .random = seed, .pace_ns = KERNEL_SLICE_NS};
    for (unsigned i = 0; i < 2 * sets; i++)
        if (!ARRAY_PUSH(&self->round, 1 + i % sets))
            return false;
    shuffle(self, 1);
    return true;
}

/* The counter that overflows started a little apart from the one that is read. */
static uint64_t periods_in(uint64_t count, uint64_t period, bool has_overflowed)
{
    return count / period + (has_overflowed && count % period > period / 2);
}

unsigned multiplexing_next(struct multiplexing *self, uint64_t progress, bool has_overflowed)
{
    if (self->options.period)
        progress = periods_in(progress, self->options.period, has_overflowed);
    uint64_t moved = progress - MIN(progress, self->progress);
    self->progress += moved;
    /* While every event has its counter there is nothing to learn, so the looks die away. */
    self->pace_ns = moved ? KERNEL_SLICE_NS : MIN(2 * self->pace_ns, LONGEST_POLL_NS);
    if (!moved || !self->round.count)
        return 0;
    self->hears_overflows &= has_overflowed && moved == 1;
    self->position = (self->position + 1) % self->round.count;
    if (!self->position)
        shuffle(self, 0);
    return self->round.items[self->position];
}

void multiplexing_schedule(struct multiplexing *self, uint64_t began_ns, uint64_t ended_ns)
{
    /* One change that was preempted must not stretch the time slices that follow. */
    uint64_t cost_ns = MIN(ended_ns - began_ns, 2 * self->cost_ns + 10 * NS_PER_US);
    self->cost_ns = (3 * self->cost_ns + cost_ns) / 4;
    uint64_t length_ns = MAX(SHORTEST_SLICE_NS, self->cost_ns * SLICE_PER_COST);
    if (!self->round.count)
        length_ns = MAX(self->pace_ns, (ended_ns - began_ns) * SLICE_PER_COST);
    else if (self->hears_overflows)
        length_ns = MAX(length_ns, LONGEST_SILENCE_NS);
    else if (self->options.length_ns)
        length_ns = self->options.length_ns;
    self->due_ns = ended_ns + length_ns;
}

void multiplexing_free(struct multiplexing *self)
{
    array_free(&self->round);
}
