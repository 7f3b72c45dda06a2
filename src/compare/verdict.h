/* What one event's runs say about two commands. */
#pragma once

#include "compare/candidate.h"

enum verdict {
    VERDICT_INCONCLUSIVE,
    VERDICT_SAME,
    VERDICT_BETTER,
    VERDICT_WORSE
};

struct verdict_rules {
    double margin;     /* within it is the same, as a share; exact counts have none */
    double fail_above; /* as a share; infinite if there is no gate */
    bool is_paired;    /* the runs took turns */
};

struct judgement {
    const struct series *a, *b;
    double ratio, low, high; /* b over a; NaN if the event has no value */
    enum verdict verdict;
    bool decides;    /* for the caller to set */
    bool fails;      /* the whole interval is past the gate */
    bool is_settled; /* more runs would change neither the verdict nor the gate's */
};

/* `risk` is the chance that the interval misses. */
int judge(struct judgement *judgement, const struct series *a, const struct series *b,
          const struct verdict_rules *rules, double risk, tly_error *error);
const char *verdict_name(enum verdict verdict);

/* The risk to take if the interval is looked at after this round, or 0 for no look. Looks come at
 * rounds 10, 20, 40 and so on, and with the last one their risks add up to under 5%. */
double risk_of_look(size_t round);
#define RISK_OF_LAST_LOOK 0.03
enum {
    ROUNDS_FOR_AN_INTERVAL = 7
};
