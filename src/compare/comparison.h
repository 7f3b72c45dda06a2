/* Running commands against each other until the answer is clear. */
#pragma once

#include "compare/verdict.h"

struct contest_options {
    struct measure_request request; /* but for the command */
    size_t deciding_events;         /* the first so many end the contest, and are gated */
    bool needs_whole_counts;        /* of those, as a gate and a baseline do */

    uint64_t warm_ups;
    uint64_t rounds;                   /* so many exactly; 0 goes on until the answer is clear */
    uint64_t time_ns;                  /* 0 is ten seconds, or as long as an interval needs */
    struct contender *setup, *prepare; /* run once, and before every run; either may be NULL */
    /* After each round, with the share of the budget that is spent. May be NULL. */
    void (*on_progress)(size_t rounds, double share);
};

struct contest {
    ARRAY(struct contender) contenders;
    /* For each contender after the first, one for each of its events. */
    ARRAY(struct judgement) judgements;
    struct verdict_rules rules; /* if not paired, the first contender is a saved one */
    size_t rounds;
    bool is_exact, was_interrupted;
};

/* With one contender it only measures, as for a baseline. */
int contest_run(struct contest *contest, const struct contest_options *options, tly_error *error);
/* The judgements of the contender at `place`, which is 1 or more. */
const struct judgement *contest_judgements(const struct contest *contest, size_t place,
                                           size_t *count);
void contest_free(struct contest *contest);
