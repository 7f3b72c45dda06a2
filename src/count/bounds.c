#include "count/bounds.h"

#include "base/random.h"

/* Changing turns takes a little of the target's time, which no turn sees. */
#define DISTURBANCE 0.001
/* Time that nothing is known about may have run at anything from 0 to so many times the mean rate.
 */
#define BLIND_RATE 10
#define FEW_PAIRS 2.5

/* Why an estimate may be off. Each is a half-width. */
struct doubt {
    double value;
    double scatter; /* the rate differed from spell to spell */
    double drift;   /* the gaps fell in busier times than the spells did; negative for quieter */
    double grain;   /* what even a steady rate leaves open */
    double below, above; /* the blind time */
};

static double combined(double a, double b)
{
    return __builtin_sqrt(a * a + b * b);
}

/* Student's t at 97.5%, to within 6%. Neighbouring pairs share a spell, so three count as two; and
 * as fewer if the variance rests on a few bursts. */
static double t_quantile(const struct evidence *evidence)
{
    double telling = 3 * evidence->variance * evidence->variance / (evidence->fourth_powers ?: 1);
    double freedom = MAX(1, MIN(evidence->pairs, telling) * 2 / 3);
    return 1.96 + (2.37 + (2.82 + 5.55 / freedom) / freedom) / freedom;
}

/* The time away that the spells can't speak for: what no gap accounts for, nearly all while they
 * are too few to have met a burst, and the longest gap as far as it stands alone. */
static double blind_ns(const struct evidence *evidence, double waiting)
{
    double fewness = FEW_PAIRS / MAX(evidence->pairs, FEW_PAIRS);
    double longest = evidence->longest_ns;
    return MAX(0, waiting - evidence->gaps_ns) +
           MAX(evidence->gaps_ns * fewness * fewness * fewness, longest * longest / waiting);
}

static struct doubt doubt_of(const tly_count *count, const struct reading *reading,
                             const struct evidence *evidence)
{
    double raw = (double)reading->raw, running = (double)reading->running_ns;
    double value = (double)count->value;
    double blind = blind_ns(evidence, (double)reading_waiting_ns(reading));
    /* An event that was never seen may still have happened. */
    double one_missed = __builtin_sqrt(1 - count->coverage) / count->coverage;
    struct doubt doubt = {.value = value,
                          .scatter = t_quantile(evidence) * __builtin_sqrt(evidence->variance),
                          .drift = evidence->unseen - raw / running * evidence->gaps_ns,
                          .grain = 2 * combined(one_missed, value * DISTURBANCE),
                          .below = blind * raw / running,
                          .above = blind * (raw + 1) / running * (BLIND_RATE - 1)};
    /* Counters that were taken for part of the run make the mean rate the wrong one to scale by. */
    double noise = combined(doubt.scatter, doubt.grain);
    if (__builtin_fabs(doubt.drift) > noise) {
        doubt.value += doubt.drift;
        doubt.drift = 0;
    }
    return doubt;
}

/* Also for a NaN, since a measured program can write its regions' evidence. */
static uint64_t within(double amount, uint64_t least, uint64_t most)
{
    return amount >= (double)most ? most : amount > (double)least ? (uint64_t)amount : least;
}

static void apply(tly_count *count, const struct doubt *doubt)
{
    /* Some drift is only the scatter over again. */
    double noise = combined(doubt->scatter, doubt->grain);
    double half = MAX(noise, noise / 2 + __builtin_fabs(doubt->drift));
    if (doubt->value != (double)count->value)
        count->value = within(doubt->value, count->raw, UINT64_MAX);
    count->low = within(doubt->value - combined(half, doubt->below), count->raw, count->value);
    count->high = within(doubt->value + combined(half, doubt->above) + 1, count->value, UINT64_MAX);
}

void bounds_set(tly_count *count, const struct reading *reading, const struct evidence *evidence)
{
    if (count->status != TLY_ESTIMATED)
        return;
    struct doubt doubt = doubt_of(count, reading, evidence);
    apply(count, &doubt);
}

void bounds_set_row(struct row *row, const struct reading *reading, const struct evidence *evidence)
{
    if (row->count.status != TLY_ESTIMATED)
        return;
    struct doubt doubt = doubt_of(&row->count, reading, evidence);
    bool is_revised = doubt.value != (double)row->count.value;
    apply(&row->count, &doubt);
    /* Draws suit errors that are about as likely to go either way. */
    double own = combined(doubt.grain, doubt.above);
    if (is_revised || !(own < doubt.value / 4))
        return;
    uint64_t signs = random_next(&(uint64_t){row->event});
    for (int i = 0; i < ERROR_DRAWS; i++)
        row->draws[i] =
            (float)((t_quantile(evidence) * evidence->draws[i] + (signs >> i & 1 ? own : -own)) /
                    doubt.value);
}
