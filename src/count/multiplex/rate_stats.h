/* What a counter's successive readings say about the time that it was away.
 *
 * The readings are cut into windows on the counter, with gaps between them, whoever multiplexes
 * them. A gap is taken to have run at about the rate of the windows on either side, and the
 * difference between those two says how far to trust that. Everything here is safe in a signal
 * handler. */
#pragma once

#include "count/meter.h"

/* Sums over the gaps that had windows to judge them by. A zeroed one explains nothing. */
struct gap_stats {
    double pairs; /* of neighbouring windows */
    double gaps_ns, gap_squares;
    double unseen, variance;   /* of the count in the gaps */
    double fourth_powers;      /* of the errors whose squares make the variance */
    double draws[ERROR_DRAWS]; /* each pair's error, under random signs */
};

/* When a reading was taken. */
struct read_stamp {
    uint64_t number;  /* the same for all events that were read then */
    bool is_shuffled; /* a time slice has ended, and the time slices go in random order */
};

/* A zeroed one is ready. It holds no pointer, and only words of eight bytes. */
struct rate_stats {
    struct reading last;            /* the latest running totals */
    struct reading window;          /* the open one, with the gap before it */
    struct reading previous, older; /* the two before */
    uint64_t is_away;
    double difference; /* between those two, weighted */
    struct gap_stats gap_stats;
};

/* Takes the running totals. */
void rate_stats_add(struct rate_stats *rate_stats, const struct reading *now,
                    struct read_stamp read_stamp);

/* Adds all that the readings so far say to `sum`. */
void rate_stats_sum(const struct rate_stats *rate_stats, struct gap_stats *sum);
