/* How much an event's rate differs from one of its turns to the next, and the interval that
 * follows.
 *
 * Two turns in each round make a stratified sample, whose variance comes from the difference within
 * each pair. Half the sum over all neighbouring turns has the same mean for noise, and is steadier,
 * because it sees every change of phase and not only those that fall within a pair. */
#pragma once

#include "count/meter.h"

/* Sums, so the difference of two describes the turns between them. */
struct scatter {
    double squares;
    uint64_t differences;
};

struct turn_history {
    struct reading seen;     /* at the end of its last turn */
    struct reading previous; /* that turn alone */
    uint64_t looked_ns;      /* its enabled time at the end of the last turn, its own or not */
    struct scatter scatter;
};

/* Call it after every turn, the event's own or not. */
void scatter_add_turn(struct turn_history *history, const struct reading *now);

/* Gives an estimate its `low` and `high`, from the turns since `before`. */
void scatter_bound(const struct turn_history *history, const struct scatter *before,
                   tly_count *count);
