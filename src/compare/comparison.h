/* Runs the commands in rounds, until each verdict is certain or the time is up. */
#pragma once

#include "compare/results.h"

struct comparison_options {
    struct measure_request request; /* each candidate supplies the command */
    size_t deciding_events;         /* the first N events decide the verdict and the gate */
    size_t shown_events;            /* those after the first N are details */
    bool saves;                     /* the last candidate, as a baseline */
    bool needs_whole_counts;        /* deciding ones must miss no work, for a gate or a baseline */

    uint64_t warm_ups;
    uint64_t rounds;  /* a fixed number, or 0 for as many as needed */
    uint64_t time_ns; /* 0 is ten seconds, or as long as an interval needs */
    /* After each round, with the share of the budget that is spent. May be NULL. */
    void (*on_progress)(size_t rounds, double share);
};

struct comparison {
    ARRAY(struct candidate) candidates;
    /* For each candidate. All of the first one's are "new", and a baseline has none. */
    ARRAY(result_list) results;
    struct verdict_rules rules; /* if not paired, the first candidate is a saved one */
    size_t rounds, deciding_events;
    double risk;                     /* with which the results were judged */
    const struct named_model *model; /* that simulated the runs, or NULL */
    const struct candidate *set_up;  /* whose setup is in place, or NULL */
    uint32_t fixed_date;             /* by --pin or by date_probe.h; 0 for the real one */
    bool is_exact, was_interrupted;
};

/* The place of the first candidate that runs, which a baseline does not. */
static inline size_t comparison_first_measured(const struct comparison *comparison)
{
    return !comparison->rules.is_paired;
}

/* With one candidate it only measures, as for a baseline. */
int comparison_run(struct comparison *comparison, const struct comparison_options *options,
                   tly_error *error);
/* Runs `owner`, which is one of the comparison's, amid its hooks. The run is added to `candidate`:
 * either `owner` itself, or a zeroed one. */
int comparison_run_once(struct comparison *comparison, struct candidate *owner,
                        struct candidate *candidate, const struct measure_request *request,
                        enum run_purpose purpose, tly_error *error);
/* Replaces the results of the candidate at that place. */
int comparison_judge(struct comparison *comparison, size_t place, tly_error *error);
/* Runs the cleanup of the commands that have run. It is due even if comparison_run failed. */
int comparison_clean_up(struct comparison *comparison, tly_error *error);
void comparison_free(struct comparison *comparison);
