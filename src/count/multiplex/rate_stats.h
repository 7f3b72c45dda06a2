/* Estimates how much a multiplexed event's rate varies, for its confidence interval.
 *
 * The readings are divided into windows, in which the event had a counter, and the gaps between
 * them. A gap is assumed to have about the rate of the windows on either side, and the difference
 * between those two gives the likely error. Everything here is async-signal-safe. */
#pragma once

#include "count/meter.h"

/* Sums over the gaps that have a window on both sides. Zeroed, it gives the widest interval. */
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
