#include "compare/probing.h"

#include "base/scope.h"

#include <math.h>

/* A smaller count takes so little time that it is worth more runs just to narrow its interval. */
#define LARGE_COUNT 1e9
#define NARROW_INTERVAL 0.001
#define LARGEST_SCATTER 0.05

struct probing {
    struct comparison *comparison;
    const struct comparison_options *options;
    struct candidate *later;
    result_list *results;
    tly_error *error;
};

/* The copy, which must be zeroed, gets no run if the probe adds nothing. */
static int run_probe(const struct probing *probing, enum probe probe, enum run_purpose purpose,
                     struct candidate *copy)
{
    struct candidate *later = probing->later;
    AUTO(array_free) stand_ins variables = {0};
    TRY(allowances_list(&later->allowances, probe, &variables, probing->error));
    if (!variables.items[0] && purpose == RUN_MEASURED)
        return 0;
    struct measure_request request = probing->options->request;
    request.target.launch.set_variables = variables.items;
    const struct difference *difference = &later->allowances.difference;
    if (difference->has_other_command_length ||
        (difference->has_other_directory_length && later->variation_sources & VARIES_BY_DIRECTORY))
        request.exact.pinned.pins.heap_offset = probe_heap_offset(probe);
    int code =
        comparison_run_once(probing->comparison, later, copy, &request, purpose, probing->error);
    if (code < 0 && code != -EINTR)
        error_prefix(
            probing->error,
            "with variables added, to measure what the baseline's other surroundings cost");
    return code;
}

static int note_judgement(struct allowances *allowances, const char *benchmark,
                          const struct judgement *judgement, tly_error *error)
{
    const struct series *plain = judgement->a, *probed = judgement->b;
    double count = series_median(plain), added = series_median(probed) - count;
    if (isnan(judgement->ratio) || !(count > 0))
        return 0;
    if (!benchmark && plain->inside.count && probed->inside.count)
        TRY(allowances_note(
            allowances, OUTSIDE_BENCHMARKS, plain->event,
            (added - series_median_inside(probed) + series_median_inside(plain)) / count, error));
    return allowances_note(allowances, benchmark, plain->event, added / count, error);
}

/* A probe's harness may choose other iterations. Only the round that is judged says what the
 * variables cost it. */
static int note_round(struct allowances *allowances, const struct benchmark *plain,
                      const struct candidate *copy, tly_error *error)
{
    const struct benchmark *probed =
        benchmarks_find(&copy->benchmarks, plain->name, plain->iterations);
    for (size_t i = 0; probed && i < plain->series.count; i++) {
        const struct series *series = &plain->series.items[i];
        double count = series_median(series) / series_median(&plain->calls);
        double now = series_median(&probed->series.items[i]) / series_median(&probed->calls);
        if (count > 0 && isfinite(now))
            TRY(allowances_note(allowances, plain->name, series->event, now / count - 1, error));
    }
    return 0;
}

static bool has_rounds(const struct result *result)
{
    return result->sides[AFTER] && result->sides[AFTER]->iterations;
}

static int run_next_probe(const struct probing *probing)
{
    struct allowances *allowances = &probing->later->allowances;
    AUTO(candidate_free) struct candidate copy = {0};
    AUTO(results_free) result_list results = {0};
    TRY(run_probe(probing, allowances->next, RUN_MEASURED, &copy));
    if (copy.series.count)
        TRY(results_judge(&results, probing->later, &copy, &probing->comparison->rules, 0,
                          RISK_OF_LAST_LOOK, probing->error));
    ARRAY_EACH (result, &results)
        ARRAY_EACH (judgement, &result->judgements)
            if (!has_rounds(result))
                TRY(note_judgement(allowances, result->benchmark, judgement, probing->error));
    ARRAY_EACH (result, probing->results)
        if (has_rounds(result))
            TRY(note_round(allowances, result->sides[AFTER], &copy, probing->error));
    allowances->next++;
    return 0;
}

static int judge_again(const struct probing *probing)
{
    struct comparison *comparison = probing->comparison;
    return comparison_judge(comparison, probing->later - comparison->candidates.items,
                            probing->error);
}

/* Within the margin a simulated count is the same, so a much narrower interval tells no more. */
static double narrow_interval(const struct judgement *judgement, double limit, double margin)
{
    return judgement->b->source == TLY_SOURCE_SIMULATED && judgement_is_within(judgement, margin)
               ? fmax(NARROW_INTERVAL, fmin(limit, margin) / 4)
               : NARROW_INTERVAL;
}

static bool calls_for_probe(const struct judgement *judgement, double limit, double margin,
                            enum probe next)
{
    if (!judgement->decides || isnan(judgement->ratio) || judgement->has_only_moved ||
        (judgement->low == 1 && judgement->high == 1))
        return false;
    double count = series_median(judgement->b), doubt = judgement->allowance.doubt;
    bool wants_narrowing = count < LARGE_COUNT &&
                           doubt > narrow_interval(judgement, limit, margin) * count &&
                           !series_varies(judgement->b);
    /* The first probe may have missed a dependence on addresses. */
    if (next == PROBE_PADDING + 1)
        return wants_narrowing ||
               (judgement->high > 1 + limit && judgement->low < 1 + limit + LARGEST_SCATTER);
    /* A narrower interval can't fail what is estimated to be within the limit. */
    return next < PROBES_TO_ESTIMATE || wants_narrowing ||
           (judgement->ratio > 1 + limit && !judgement->fails);
}

static bool needs_probe(const struct probing *probing)
{
    enum probe next = probing->later->allowances.next;
    ARRAY_EACH (result, probing->results)
        ARRAY_EACH (judgement, &result->judgements)
            if (next < PROBE_COUNT &&
                calls_for_probe(judgement, result->limit, probing->comparison->rules.margin, next))
                return true;
    return false;
}

/* Else the dynamic linker's scans of the variables would be listed as the cause of a change. */
static int correct_profile(const struct probing *probing)
{
    const struct judgement *profiled = result_profiled(probing->results->items);
    if (!profiled || !profiled->allowance.cost || !judgement_is_confirmed(profiled) ||
        !probing->later->functions.functions.count)
        return 0;
    AUTO(candidate_free) struct candidate here = {0};
    AUTO(candidate_free) struct candidate baseline = {0};
    TRY(run_probe(probing, PROBE_HERE, RUN_PROFILED, &here));
    TRY(run_probe(probing, PROBE_BASELINE, RUN_PROFILED, &baseline));
    function_counts_negate(&here.functions);
    const struct candidate *const all[] = {probing->later, &here, &baseline};
    for (size_t i = 0; i < LENGTH_OF(all); i++)
        TRY(function_counts_add_all(&probing->later->allowances.profile, &all[i]->functions,
                                    probing->error));
    return 0;
}

/* A first run that seemed to agree with the baseline may have had no profile. */
static int complete_profile(const struct probing *probing)
{
    struct comparison *comparison = probing->comparison;
    struct candidate *later = probing->later;
    bool has_changed = false;
    ARRAY_EACH (result, probing->results)
        has_changed |= result_is_compared(result) && result_has_changed(result) &&
                       judgement_is_confirmed(result->judgements.items);
    if (!has_changed || later->functions.functions.count)
        return 0;
    TRY(comparison_run_once(comparison, later, later, &probing->options->request, RUN_PROFILED,
                            probing->error));
    candidate_keep_runs(later, 0, comparison->rounds);
    return judge_again(probing);
}

int probing_run(struct comparison *comparison, const struct comparison_options *options,
                size_t place, tly_error *error)
{
    struct candidate *saved = comparison->candidates.items, *later = &saved[place];
    result_list *results = &comparison->results.items[place];
    const struct probing probing = {comparison, options, later, results, error};
    struct difference *difference = &later->allowances.difference;
    if (!saved->surroundings.directory || comparison->was_interrupted)
        return 0;
    TRY(difference_find(difference, &saved->surroundings, saved->command, later->command, error));
    while (difference_is_any(difference) && needs_probe(&probing)) {
        TRY(run_next_probe(&probing));
        TRY(judge_again(&probing));
    }
    return later->allowances.next ? complete_profile(&probing) ?: correct_profile(&probing) : 0;
}
