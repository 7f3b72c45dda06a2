/* Decides whether one command is better than another, from their runs' counts of one event. */
#pragma once

#include "compare/candidate.h"

#include <math.h>

enum verdict {
    VERDICT_INCONCLUSIVE,
    VERDICT_SAME,
    VERDICT_BETTER,
    VERDICT_WORSE,
    /* These two are for what only one side has. */
    VERDICT_NEW,
    VERDICT_REMOVED,
};

struct benchmark_limit {
    const char *pattern; /* a name, or a shell pattern */
    double share;
};

typedef ARRAY(struct benchmark_limit) benchmark_limits;

struct verdict_rules {
    double margin;              /* a smaller ratio of change is "same"; not for exact counts */
    double fail_above;          /* as a share; infinite if there is no gate */
    bool is_paired;             /* the two commands ran alternately */
    double exact_margin;        /* the same for exact counts, which is 0 unless they are means */
    struct allowance allowance; /* for `b` */
    bool trusts_steady;         /* runs that nearly repeat give an interval, however few they are */
    benchmark_limits limits;    /* the last that matches replaces `fail_above` */
};

struct judgement {
    const struct series *a, *b;
    double ratio, low, high; /* b over a; NaN if the event has no value */
    enum verdict verdict;
    bool decides;               /* for the caller to set */
    bool fails;                 /* the whole interval is past the gate */
    bool is_settled;            /* more runs would change neither the verdict nor the gate's */
    bool has_only_moved;        /* for the caller to set: it is the same by LAYOUT_COUNT */
    struct allowance allowance; /* which the ratio and its interval include */
};

static inline bool judgement_has_allowance(const struct judgement *judgement)
{
    return judgement->allowance.cost || judgement->allowance.doubt;
}

/* It has none after too few runs, or if the event has no value. */
static inline bool judgement_has_interval(const struct judgement *judgement)
{
    return judgement->low > 0 || isfinite(judgement->high);
}

/* Whether the difference is certain, however small it is. */
static inline bool judgement_is_confirmed(const struct judgement *judgement)
{
    return judgement->low > 1 || judgement->high < 1;
}

static inline bool judgement_is_within(const struct judgement *judgement, double margin)
{
    return judgement->low >= 1 - margin && judgement->high <= 1 + margin;
}

/* `risk` is the chance that the interval misses. */
int judge(struct judgement *judgement, const struct series *a, const struct series *b,
          const struct verdict_rules *rules, double risk, tly_error *error);
/* B less A, and less the allowance. */
double judgement_difference(const struct judgement *judgement);
const char *verdict_name(enum verdict verdict);
bool benchmark_limit_matches(const struct benchmark_limit *limit, const char *name);

/* The error probability for a test after this round, or 0 if none is due. Tests come at rounds 10,
 * 20, 40 and so on, and together with the final one their probabilities add up to under 5%. */
double risk_of_look(size_t round);
#define RISK_OF_LAST_LOOK 0.03
enum {
    ROUNDS_FOR_AN_INTERVAL = 7
};
