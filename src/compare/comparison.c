#include "compare/comparison.h"

#include "base/random.h"
#include "base/scope.h"
#include "compare/clock_probe.h"
#include "compare/date_probe.h"
#include "compare/explanation.h"
#include "compare/probing.h"
#include "os/clock.h"

#include <string.h>

#define USUAL_TIME_NS (10 * NS_PER_SECOND)
enum {
    ROUNDS_TO_SAVE = 40 /* more narrow no interval, for the drift between two days is larger */
};

static bool share_hook(const struct candidate *a, const struct candidate *b, enum hook hook)
{
    return !strcmp(a->hooks[hook] ?: "", b->hooks[hook] ?: "");
}

int comparison_clean_up(struct comparison *comparison, tly_error *error)
{
    ARRAY_EACH (candidate, &comparison->candidates) {
        if (!candidate->needs_cleanup)
            continue;
        ARRAY_EACH (other, &comparison->candidates)
            other->needs_cleanup &= !share_hook(candidate, other, HOOK_CLEANUP);
        TRY(candidate_run_hook(candidate, HOOK_CLEANUP, error));
    }
    return 0;
}

/* One command's setup may undo another's, as when each checks out a commit. So it runs again
 * whenever a different one has run since. */
static int set_up(struct comparison *comparison, struct candidate *candidate, tly_error *error)
{
    if (!comparison->set_up || !share_hook(comparison->set_up, candidate, HOOK_SETUP)) {
        TRY(comparison_clean_up(comparison, error));
        TRY(candidate_run_hook(candidate, HOOK_SETUP, error));
    }
    comparison->set_up = candidate;
    candidate->needs_cleanup = true;
    return 0;
}

int comparison_run_once(struct comparison *comparison, struct candidate *owner,
                        struct candidate *candidate, const struct measure_request *request,
                        enum run_purpose purpose, tly_error *error)
{
    if (candidate != owner) {
        candidate->input = owner->input;
        TRY(candidate_set_command(candidate, owner->command, owner->uses_shell, error));
    }
    TRY(set_up(comparison, owner, error));
    TRY(candidate_run_hook(owner, HOOK_PREPARE, error));
    struct measure_request dated = *request;
    struct pins *pins = &dated.exact.pinned.pins;
    if (pins->mask & PIN_CLOCK && !pins->date)
        pins->date = date_probe_next_date(owner);
    TRY(candidate_run(candidate, &dated, purpose, error));
    return candidate_run_hook(owner, HOOK_CONCLUDE, error);
}

/* A new order each round makes any effect of going first or last a part of the noise. */
static int run_round(struct comparison *comparison, const struct comparison_options *options,
                     enum run_purpose purpose, uint64_t *random, tly_error *error)
{
    size_t first = comparison_first_measured(comparison),
           count = comparison->candidates.count - first;
    AUTO_FREE size_t *order = calloc(count, sizeof *order);
    if (!order)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(random, i + 1);
        order[i] = order[other];
        order[other] = first + i;
    }
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = &comparison->candidates.items[order[i]];
        TRY(comparison_run_once(comparison, candidate, candidate, &options->request, purpose,
                                error));
    }
    return 0;
}

/* An event that decides and has no value, or only a part of one, must not let a gate pass. */
static int check_values(const struct comparison *comparison,
                        const struct comparison_options *options, tly_error *error)
{
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++) {
        const struct candidate *candidate = &comparison->candidates.items[i];
        for (size_t j = 0; j < options->deciding_events; j++) {
            const struct series *series = &candidate->series.items[j];
            if (series->missing)
                return FAIL(error, ENODATA, "cannot count %s of '%s': %s", series->event,
                            candidate->command, series->missing);
            if (series->partial && options->needs_whole_counts) {
                int code = FAIL(error, ENODATA, "cannot count all the %s of '%s'", series->event,
                                candidate->command);
                error_hint(error, "%s", series->partial + strlen(PARTIAL_REASON));
                return code;
            }
        }
    }
    return 0;
}

int comparison_judge(struct comparison *comparison, size_t place, tly_error *error)
{
    const struct candidate *all = comparison->candidates.items;
    return results_judge(&comparison->results.items[place], place ? all : NULL, &all[place],
                         &comparison->rules, comparison->deciding_events, comparison->risk, error);
}

static int judge_all(struct comparison *comparison, double risk, tly_error *error)
{
    comparison->risk = risk;
    if (!ARRAY_GROW_TO(&comparison->results, comparison->candidates.count - 1))
        return FAIL_MEMORY(error);
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++)
        TRY(comparison_judge(comparison, i, error));
    return 0;
}

static bool is_settled(const struct judgement *judgement)
{
    return judgement->is_settled || !judgement->decides;
}

static bool repeats(const struct judgement *judgement)
{
    return series_repeats_exactly(judgement->a) && series_repeats_exactly(judgement->b);
}

static bool repeats_if_it_decides(const struct judgement *judgement)
{
    return repeats(judgement) || !judgement->decides;
}

static bool is_unchanged(const struct judgement *judgement)
{
    return !judgement->decides || (repeats(judgement) && (judgement->verdict == VERDICT_SAME ||
                                                          judgement->verdict == VERDICT_REMOVED));
}

static bool repeated_now(const struct judgement *judgement)
{
    return judgement->verdict == VERDICT_REMOVED || series_repeats_exactly(judgement->b);
}

static bool is_steady(const struct judgement *judgement)
{
    return !judgement->decides ||
           (series_is_steady(judgement->a) && series_is_steady(judgement->b));
}

/* With `spares_wholes`, a command that has benchmarks need only be steady, since a harness mostly
 * varies a little. */
static bool all_are(const struct comparison *comparison, bool test(const struct judgement *),
                    bool spares_wholes)
{
    ARRAY_EACH (results, &comparison->results)
        ARRAY_EACH (result, results)
            ARRAY_EACH (judgement, &result->judgements)
                if (!test(judgement) && !(spares_wholes && result->defers && is_steady(judgement)))
                    return false;
    return true;
}

static double share_spent(const struct comparison *comparison,
                          const struct comparison_options *options, uint64_t elapsed_ns)
{
    double rounds = (double)comparison->rounds;
    if (options->rounds)
        return rounds / (double)options->rounds;
    double share = (double)elapsed_ns / (double)(options->time_ns ?: USUAL_TIME_NS);
    if (comparison->candidates.count == 1)
        share = MAX(share, rounds / ROUNDS_TO_SAVE);
    return options->time_ns ? share : MIN(share, rounds / ROUNDS_FOR_AN_INTERVAL);
}

static void keep_rounds(struct comparison *comparison, size_t first, size_t count)
{
    comparison->rounds = count;
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++)
        candidate_keep_runs(&comparison->candidates.items[i], first, count);
}

/* Ctrl-C drops what the unfinished round had measured. */
static int add_round(struct comparison *comparison, const struct comparison_options *options,
                     enum run_purpose purpose, uint64_t *random, tly_error *error)
{
    int code = run_round(comparison, options, purpose, random, error);
    comparison->was_interrupted = code == -EINTR && comparison->rounds;
    keep_rounds(comparison, 0, comparison->rounds + (code == 0));
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++) {
        series_list *series = &comparison->candidates.items[i].series;
        for (size_t j = options->shown_events; j < series->count; j++)
            series->items[j].is_detail = true;
    }
    return comparison->was_interrupted ? 0 : code ?: check_values(comparison, options, error);
}

static void let_stand_alone(struct comparison *comparison, bool stands_alone)
{
    for (size_t i = 1; i < comparison->candidates.count; i++)
        ARRAY_EACH (series, &comparison->candidates.items[i].series)
            series->stands_alone = stands_alone;
}

static bool instructions_repeat(const struct comparison *comparison)
{
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++) {
        const struct series *series =
            series_find(&comparison->candidates.items[i].series, "instructions");
        if (!series || !series_repeats_exactly(series))
            return false;
    }
    return true;
}

/* Runs under the engine are slow and mostly repeat, so they have no warm-up unless the first turns
 * out to be one. One that confirms a baseline is enough. Otherwise the second has a call graph, to
 * explain the difference. Returns 1 if no more are needed. */
static int run_first_exact_rounds(struct comparison *comparison,
                                  const struct comparison_options *options, uint64_t *random,
                                  tly_error *error)
{
    bool may_confirm = !comparison->rules.is_paired && !options->saves;
    /* Without a model a call graph costs little, and shows work that has only moved. */
    bool profiles = may_confirm && !comparison->model;
    TRY(add_round(comparison, options, profiles ? RUN_PROFILED : RUN_MEASURED, random, error));
    if (may_confirm) {
        let_stand_alone(comparison, true);
        TRY(judge_all(comparison, RISK_OF_LAST_LOOK, error));
        if (all_are(comparison, is_unchanged, false))
            return 1;
        let_stand_alone(comparison, false);
    }
    TRY(add_round(comparison, options, RUN_PROFILED, random, error));
    TRY(judge_all(comparison, RISK_OF_LAST_LOOK, error));
    if (comparison->was_interrupted || all_are(comparison, repeated_now, false))
        return comparison->was_interrupted || all_are(comparison, repeats_if_it_decides, true);
    /* A call graph begins a block at each function, which can change simulated cycles a little. */
    if (comparison->model)
        keep_rounds(comparison, 0, instructions_repeat(comparison));
    else
        keep_rounds(comparison, 1, 1);
    return 0;
}

/* The runs so far are then of no use. */
static bool has_new_date(const struct comparison *comparison,
                         const struct comparison_options *options)
{
    return comparison->fixed_date != options->request.exact.pinned.pins.date;
}

static int run_rounds(struct comparison *comparison, const struct comparison_options *options,
                      tly_error *error)
{
    uint64_t random = clock_now_ns();
    TRY(set_up(comparison, ARRAY_LAST(&comparison->candidates), error));
    uint64_t started_ns = clock_now_ns();
    for (uint64_t i = 0; i < options->warm_ups; i++)
        TRY(run_round(comparison, options, RUN_UNMEASURED, &random, error));
    if (comparison->is_exact && !options->rounds) {
        int is_done = run_first_exact_rounds(comparison, options, &random, error);
        if (is_done)
            return is_done < 0 ? is_done : judge_all(comparison, RISK_OF_LAST_LOOK, error);
    } else if (comparison->is_exact) {
        TRY(add_round(comparison, options, RUN_PROFILED, &random, error));
        keep_rounds(comparison, 0, !comparison->model);
    }
    for (double share = options->rounds && comparison->rounds == options->rounds; share < 1;) {
        TRY(add_round(comparison, options, RUN_MEASURED, &random, error));
        if (comparison->was_interrupted)
            break;
        TRY(date_probe_runs(comparison, options, error));
        if (has_new_date(comparison, options))
            return 0;
        share = share_spent(comparison, options, clock_now_ns() - started_ns);
        if (options->on_progress)
            options->on_progress(comparison->rounds, MIN(share, 1));
        double risk = comparison->candidates.count > 1 ? risk_of_look(comparison->rounds) : 0;
        bool may_repeat = comparison->is_exact && comparison->rounds == 2;
        if (options->rounds || share >= 1 || !(risk > 0 || may_repeat))
            continue;
        TRY(judge_all(comparison, risk > 0 ? risk : RISK_OF_LAST_LOOK, error));
        if (may_repeat ? all_are(comparison, repeats_if_it_decides, true)
                       : all_are(comparison, is_settled, true))
            return 0;
    }
    return judge_all(comparison, RISK_OF_LAST_LOOK, error);
}

static int run_and_probe(struct comparison *comparison, const struct comparison_options *options,
                         tly_error *error)
{
    TRY(run_rounds(comparison, options, error));
    const struct candidate *all = comparison->candidates.items;
    for (size_t i = 1; i < comparison->candidates.count && !has_new_date(comparison, options);
         i++) {
        TRY(clock_probe_run(comparison, options, i, error));
        TRY(probing_run(comparison, options, i, error));
        TRY(results_explain(&comparison->results.items[i], all, &all[i], error));
        TRY(date_probe_baseline(comparison, options, i, error));
    }
    return 0;
}

int comparison_run(struct comparison *comparison, const struct comparison_options *options,
                   tly_error *error)
{
    comparison->deciding_events = options->deciding_events;
    comparison->is_exact = measure_is_exact(&options->request);
    comparison->model = exact_model_of(&options->request.exact);
    ARRAY_EACH (candidate, &comparison->candidates)
        candidate->is_clock_known = options->request.exact.pinned.pins.mask & PIN_CLOCK;
    comparison->fixed_date = options->request.exact.pinned.pins.date;
    TRY(run_and_probe(comparison, options, error));
    if (!has_new_date(comparison, options))
        return 0;
    struct comparison_options fixed = *options;
    pins_fix_date(&fixed.request.exact.pinned.pins, comparison->fixed_date);
    comparison->rounds = 0;
    for (size_t i = !comparison->rules.is_paired; i < comparison->candidates.count; i++)
        candidate_forget_runs(&comparison->candidates.items[i]);
    return run_and_probe(comparison, &fixed, error);
}

void comparison_free(struct comparison *comparison)
{
    ARRAY_EACH (candidate, &comparison->candidates)
        candidate_free(candidate);
    array_free(&comparison->candidates);
    ARRAY_EACH (results, &comparison->results)
        results_free(results);
    array_free(&comparison->results);
}
