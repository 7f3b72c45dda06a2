/* Chooses which event set has the counters, when there are more events than counters.
 *
 * The kernel rotates events by one each tick, so an event can go uncounted for tens of
 * milliseconds. Here each set gets two short time slices per round, in random order. When the
 * kernel multiplexes, this only decides when to read the counters. */
#pragma once

#include "base/array.h"

#include <stdint.h>

enum multiplex_mode {
    MULTIPLEX_BY_KERNEL, /* as in perf: less overhead, larger errors */
    MULTIPLEX_SLICED,
    MULTIPLEX_NONE, /* `only_set` counts all the time, and the others never */
};

struct multiplex_options {
    enum multiplex_mode mode;
    /* For each event, the set that the user put it in, from 1, or 0 if it always counts. Such sets
     * go in order. NULL has sets made to fit the counters. */
    const unsigned *set_of;
    unsigned only_set;
    uint64_t length_ns; /* of a time slice; 0 for automatic */
    /* If `period` is not 0, a time slice lasts until this event has counted so many more. */
    size_t pacing_event;
    uint64_t period;
};

struct multiplexing {
    struct multiplex_options options;
    ARRAY(unsigned) round; /* empty if no sets are multiplexed */
    size_t position;
    uint64_t random;
    bool hears_overflows; /* an overflow has ended every time slice so far */
    uint64_t cost_ns;     /* of one change of set, smoothed */
    uint64_t progress;    /* see multiplexing_next; for a pacing event, in periods */
    uint64_t pace_ns, due_ns;
};

/* Sets are numbered from 1, and the first time slice is set 1's. False if memory ran out. */
bool multiplexing_start(struct multiplexing *multiplexing, struct multiplex_options options,
                        unsigned sets, uint64_t seed);
/* The next set, or 0 to keep the current one, so that a sleeping target uses up no time slices.
 * `progress` is the pacing event's count, or else the target's running time. With no sets, it is
 * the time that events have waited for a counter. */
unsigned multiplexing_next(struct multiplexing *multiplexing, uint64_t progress,
                           bool has_overflowed);
/* Sets `due_ns`, given when the last counting_multiplex began and ended. */
void multiplexing_schedule(struct multiplexing *multiplexing, uint64_t began_ns, uint64_t ended_ns);
bool multiplexing_is_shuffled(const struct multiplexing *multiplexing);
void multiplexing_free(struct multiplexing *multiplexing);
