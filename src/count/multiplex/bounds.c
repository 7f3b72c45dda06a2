#include "count/multiplex/bounds.h"

#include "base/random.h"

/* Changing sets takes a little of the target's time, which no time slice sees. */
#define DISTURBANCE 0.001
/* Blind time may have run at anything from 0 to so many times the mean rate. */
#define BLIND_RATE 10
#define FEW_GAPS 3

/* Why an estimate may be off, and by how much. */
struct doubt {
    double variation; /* the rate differed from window to window */
    double grain;     /* what even a steady rate leaves open */
    double drift;     /* the gaps fell in busier times than the windows did; negative for quieter */
    double blind;     /* what the blind time holds at the mean rate */
};

static double combined(double a, double b)
{
    return __builtin_sqrt(a * a + b * b);
}

/* Student's t at 97.5%, to within 6%. Neighbouring pairs share a window, so three count as two; and
 * as fewer if the variance rests on a few bursts. */
static double t_quantile(const struct gap_stats *gap_stats)
{
    double telling =
        3 * gap_stats->variance * gap_stats->variance / (gap_stats->fourth_powers ?: 1);
    double freedom = MAX(1, MIN(gap_stats->pairs, telling) * 2 / 3);
    return 1.96 + (2.37 + (2.82 + 5.55 / freedom) / freedom) / freedom;
}

/* The time away that the windows can't speak for: what no gap accounts for, and nearly all while
 * the gaps are too few for a burst to have shown. Unequal gaps count as fewer. */
static double blind_ns(const struct gap_stats *gap_stats, double waiting_ns)
{
    double gaps_ns = gap_stats->gaps_ns;
    double fewness = gaps_ns ? MIN(1, FEW_GAPS * gap_stats->gap_squares / (gaps_ns * gaps_ns)) : 0;
    return MAX(0, waiting_ns - gaps_ns) + gaps_ns * fewness * fewness * fewness;
}

/* An event that was never seen may still have happened, so rates allow for one more. */
static struct doubt doubt_of(const tly_count *count, const struct reading *reading,
                             const struct gap_stats *gap_stats)
{
    double raw = (double)reading->raw, running_ns = (double)reading->running_ns;
    double one_missed = __builtin_sqrt(1 - count->coverage) / count->coverage;
    return (struct doubt){.variation = t_quantile(gap_stats) * __builtin_sqrt(gap_stats->variance),
                          .grain = 2 * combined(one_missed, (double)count->value * DISTURBANCE),
                          .drift = gap_stats->unseen - raw / running_ns * gap_stats->gaps_ns,
                          .blind = blind_ns(gap_stats, (double)reading_waiting_ns(reading)) *
                                   (raw + 1) / running_ns};
}

/* On the side of the drift. A small one is only the variation over again. */
static double reach(const struct doubt *doubt, double drift)
{
    double noise = combined(doubt->variation, doubt->grain);
    return MAX(noise, drift + MIN(drift, noise));
}

/* Also for a NaN, since a measured program can write its regions' evidence. */
static uint64_t within(double amount, uint64_t least, uint64_t most)
{
    return amount >= (double)most ? most : amount > (double)least ? (uint64_t)amount : least;
}

void bounds_set(tly_count *count, const struct reading *reading, const struct gap_stats *gap_stats)
{
    if (count->status != TLY_ESTIMATED)
        return;
    struct doubt doubt = doubt_of(count, reading, gap_stats);
    double below = combined(reach(&doubt, -doubt.drift), doubt.blind);
    double above = combined(reach(&doubt, doubt.drift), doubt.blind * (BLIND_RATE - 1));
    count->low = within((double)count->value - below, count->raw, count->value);
    count->high = within((double)count->value + above + 1, count->value, UINT64_MAX);
}

void bounds_set_row(struct row *row, const struct reading *reading,
                    const struct gap_stats *gap_stats)
{
    if (row->count.status != TLY_ESTIMATED)
        return;
    bounds_set(&row->count, reading, gap_stats);
    struct doubt doubt = doubt_of(&row->count, reading, gap_stats);
    /* No other event shares this part. Draws go either way alike, which a large one does not. */
    double own = combined(doubt.grain, doubt.blind * (BLIND_RATE - 1));
    double value = (double)row->count.value, t = t_quantile(gap_stats);
    uint64_t signs = random_next(&(uint64_t){row->event});
    for (int i = 0; i < ERROR_DRAWS && own < value / 4; i++) {
        double shared = t * gap_stats->draws[i] + (i % 2 ? doubt.drift : -doubt.drift);
        row->draws[i] = (float)((shared + (signs >> i & 1 ? own : -own)) / value);
    }
}
