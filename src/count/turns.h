/* Whose turn it is on the counters, when there are more events than counters.
 *
 * The kernel moves its events on by one each tick, so an event is away for tens of milliseconds at
 * a stretch, and nothing tells what was missed. Here sets of events take short turns, and each has
 * two in a round, at random places. The difference between those two gives the estimate's error. */
#pragma once

#include "base/array.h"

#include <stdint.h>

enum turn_mode {
    TURNS_BY_KERNEL, /* as in perf: it disturbs least, and gives no interval */
    TURNS_SHORT,
    TURNS_NONE, /* `only_set` counts all the time, and the others never */
};

struct turn_options {
    enum turn_mode mode;
    /* For each event, the set that the user put it in, from 1, or 0 if it always counts. Such sets
     * go in order. NULL has sets made to fit the counters. */
    const unsigned *set_of;
    unsigned only_set;
    uint64_t length_ns; /* 0 chooses */
    /* If `period` is not 0, a turn lasts until this event has counted so many more. */
    size_t pacing_event;
    uint64_t period;
};

struct turns {
    struct turn_options options;
    ARRAY(unsigned) round;
    size_t place;
    uint64_t random;
    uint64_t cost_ns;  /* of a change of turn, smoothed */
    uint64_t progress; /* when this turn began: the target's time, or the pacing event's count */
    uint64_t due_ns;
};

/* Sets are numbered from 1, and the first turn is set 1's. False if memory ran out. */
bool turns_start(struct turns *turns, struct turn_options options, unsigned sets, uint64_t seed);
/* The next set, or 0 if the target has not got far enough: one that sleeps uses up no turns. */
unsigned turns_next(struct turns *turns, uint64_t progress);
/* Sets `due_ns`, given when the last change of turn began and ended. */
void turns_schedule(struct turns *turns, uint64_t began_ns, uint64_t ended_ns);
void turns_free(struct turns *turns);
