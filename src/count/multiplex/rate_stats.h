/* What a counter's successive readings say about the time that it was away.
 *
 * The readings are cut into spells on the counter, with gaps between them, whoever takes the turns.
 * A gap is taken to have run at about the rate of the spells on either side, and the difference
 * between those two says how far to trust that. Everything here is safe in a signal handler. */
#pragma once

#include "count/meter.h"

/* Sums over the gaps that had spells to judge them by. A zeroed one explains nothing. */
struct evidence {
    double pairs; /* of neighbouring spells */
    double gaps_ns, gap_squares;
    double unseen, variance;   /* of the count in the gaps */
    double fourth_powers;      /* of the errors whose squares make the variance */
    double draws[ERROR_DRAWS]; /* each pair's error, under random signs */
};

/* When a reading was taken. */
struct moment {
    uint64_t number;  /* the same for all events that were read then */
    bool is_shuffled; /* a turn has ended, and the turns go in random order */
};

/* A zeroed one is ready. It holds no pointer, and only words of eight bytes. */
struct scatter {
    struct reading last;            /* the latest running totals */
    struct reading spell;           /* the open one, with the gap before it */
    struct reading previous, older; /* the two before */
    uint64_t is_away;
    double difference; /* between those two, weighted */
    struct evidence evidence;
};

/* Takes the running totals. */
void scatter_add(struct scatter *scatter, const struct reading *now, struct moment moment);

/* Adds all that the readings so far say to `sum`. */
void scatter_sum_up(const struct scatter *scatter, struct evidence *sum);
