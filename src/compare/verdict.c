#include "compare/verdict.h"

#include "base/scope.h"
#include "compare/shift.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

/* Stands for the logarithm of 0, so that counts of 0 can be ranked and subtracted. */
#define LOG_OF_ZERO (-1000.0)

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {[VERDICT_INCONCLUSIVE] = "inconclusive",
                                        [VERDICT_SAME] = "same",
                                        [VERDICT_BETTER] = "better",
                                        [VERDICT_WORSE] = "worse",
                                        [VERDICT_NEW] = "new",
                                        [VERDICT_REMOVED] = "removed"};
    return names[verdict];
}

/* Names such as test_sort[large] are taken as they are, too. */
bool benchmark_limit_matches(const struct benchmark_limit *limit, const char *name)
{
    return !strcmp(limit->pattern, name) || !fnmatch(limit->pattern, name, 0);
}

double risk_of_look(size_t round)
{
    size_t tens = round / 10;
    if (!round || round % 10 || (tens & (tens - 1)))
        return 0;
    double look = 1 + __builtin_ctzl(tens);
    return 0.015 / (look * (look + 1));
}

static double *logarithms_of(const struct series *series)
{
    double *logarithms = calloc(series->values.count, sizeof *logarithms);
    for (size_t i = 0; logarithms && i < series->values.count; i++)
        logarithms[i] = series->values.items[i] > 0 ? log(series->values.items[i]) : LOG_OF_ZERO;
    return logarithms;
}

static double ratio_from(double logarithm)
{
    if (fabs(logarithm) < -LOG_OF_ZERO / 10)
        return exp(logarithm);
    return logarithm > 0 ? INFINITY : 0;
}

static int estimate_ratio(struct judgement *judgement, bool is_paired, double risk,
                          tly_error *error)
{
    size_t a_count = judgement->a->values.count, b_count = judgement->b->values.count;
    AUTO_FREE double *a = logarithms_of(judgement->a);
    AUTO_FREE double *b = logarithms_of(judgement->b);
    if (!a || !b)
        return FAIL_MEMORY(error);
    /* A baseline that repeated exactly has too few runs to rank, but pairs with any run. */
    bool is_constant = series_repeats_exactly(judgement->a);
    size_t pairs = is_constant ? b_count : is_paired ? MIN(a_count, b_count) : 0;
    for (size_t i = 0; i < pairs; i++)
        b[i] -= a[is_constant ? 0 : i];
    struct shift shift =
        pairs ? shift_of_pairs(b, pairs, risk) : shift_between(a, a_count, b, b_count, risk);
    judgement->ratio = ratio_from(shift.estimate);
    judgement->low = ratio_from(shift.low);
    judgement->high = ratio_from(shift.high);
    return 0;
}

/* A count that has not changed at all needs none. */
static void allow(struct judgement *judgement, struct allowance allowance)
{
    double from = allowance.cost || allowance.doubt ? series_median(judgement->a) : 0;
    if (!(from > 0) || (judgement->low == 1 && judgement->high == 1))
        return;
    judgement->allowance = allowance;
    judgement->ratio = fmax(judgement->ratio - allowance.cost / from, 0);
    judgement->low = fmax(judgement->low - (allowance.cost + allowance.doubt) / from, 0);
    judgement->high -= (allowance.cost - allowance.doubt) / from;
}

static void bound_by_ranges(struct judgement *judgement)
{
    struct summary a = series_summary(judgement->a), b = series_summary(judgement->b);
    if (!series_is_steady(judgement->a) || !(a.min > 0) ||
        (!series_is_steady(judgement->b) && judgement->b->values.count < ROUNDS_FOR_AN_INTERVAL))
        return;
    judgement->low = b.min / a.max * (1 - STEADY_SHARE);
    judgement->high = b.max / a.min * (1 + STEADY_SHARE);
}

int judge(struct judgement *judgement, const struct series *a, const struct series *b,
          const struct verdict_rules *rules, double risk, tly_error *error)
{
    *judgement = (struct judgement){a, b, NAN, NAN, NAN};
    if (a->missing || b->missing)
        return 0;
    if (series_repeats_exactly(a) && series_repeats_exactly(b)) {
        double from = a->values.items[0], to = b->values.items[0];
        judgement->ratio = judgement->low = judgement->high = from == to ? 1 : to / from;
    } else {
        TRY(estimate_ratio(judgement, rules->is_paired, risk, error));
        if (rules->trusts_steady && !isfinite(judgement->high))
            bound_by_ranges(judgement);
    }
    /* A gate runs on every commit, and random seeds must not fail one in fifty. */
    if (isfinite(rules->fail_above) && (series_varies(a) || series_varies(b)) &&
        isfinite(judgement->high)) {
        judgement->low = fmax(2 * judgement->low - judgement->ratio, judgement->low / 2);
        judgement->high += judgement->high - judgement->ratio;
    }
    allow(judgement, rules->allowance);
    /* More runs would not find the missing work. */
    judgement->is_settled = a->partial || b->partial;
    if (judgement->is_settled)
        return 0;
    double low = judgement->low, high = judgement->high, gate = 1 + rules->fail_above;
    bool is_in_doubt = judgement_has_allowance(judgement) && !judgement_is_confirmed(judgement);
    double margin =
        b->source == TLY_SOURCE_EXACT && !is_in_doubt ? rules->exact_margin : rules->margin;
    if (judgement_is_within(judgement, margin))
        judgement->verdict = VERDICT_SAME;
    else if (judgement_is_confirmed(judgement))
        judgement->verdict = low > 1 ? VERDICT_WORSE : VERDICT_BETTER;
    judgement->fails = low > gate;
    judgement->is_settled =
        judgement->verdict != VERDICT_INCONCLUSIVE && (judgement->fails || high <= gate);
    return 0;
}

double judgement_difference(const struct judgement *judgement)
{
    return series_median(judgement->b) - judgement->allowance.cost - series_median(judgement->a);
}
