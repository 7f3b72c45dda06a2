#include "compare/comparison.h"

#include "base/random.h"
#include "base/scope.h"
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

/* A new order each round makes any effect of going first or last a part of the noise. */
static int run_round(struct comparison *comparison, const struct comparison_options *options,
                     enum run_purpose purpose, uint64_t *random, tly_error *error)
{
    size_t first = !comparison->rules.is_paired, count = comparison->candidates.count - first;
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
        TRY(set_up(comparison, candidate, error));
        TRY(candidate_run_hook(candidate, HOOK_PREPARE, error));
        TRY(candidate_run(candidate, &options->request, purpose, error));
        TRY(candidate_run_hook(candidate, HOOK_CONCLUDE, error));
    }
    return 0;
}

/* An event that decides and has no value, or only a part of one, must not let a gate pass. */
static int check_values(const struct comparison *comparison,
                        const struct comparison_options *options, tly_error *error)
{
    for (size_t i = !comparison->rules.is_paired; i < comparison->candidates.count; i++) {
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

static int check_alike(const struct series *a, const struct series *b, tly_error *error)
{
    if (a->missing || b->missing || (a->source == b->source && a->is_user_only == b->is_user_only))
        return 0;
    int code = FAIL(error, EINVAL, "%s is not comparable: it was counted by %s%s, and now by %s%s",
                    b->event, tly_source_name(a->source), a->is_user_only ? " in user mode" : "",
                    tly_source_name(b->source), b->is_user_only ? " in user mode" : "");
    error_hint(error, "measure both with the same privileges, or name the event with :u; a setuid "
                      "program can be counted only by rusage");
    return code;
}

/* Returns 1 if all that decide are settled. */
static int judge_all(struct comparison *comparison, const struct comparison_options *options,
                     double risk, tly_error *error)
{
    const struct candidate *first = comparison->candidates.items;
    bool is_settled = true;
    comparison->judgements.count = 0;
    for (const struct candidate *later = first + 1; later <= ARRAY_LAST(&comparison->candidates);
         later++) {
        ARRAY_EACH (series, &later->series) {
            const struct series *reference = candidate_series(first, series->event);
            if (!reference)
                return FAIL(error, EINVAL, "the baseline has no %s", series->event);
            TRY(check_alike(reference, series, error));
            struct judgement judgement;
            TRY(judge(&judgement, reference, series, &comparison->rules, risk, error));
            judgement.decides = (size_t)(series - later->series.items) < options->deciding_events;
            if (judgement.decides && reference->missing)
                return FAIL(error, ENODATA, "the baseline has no value of %s: %s", series->event,
                            reference->missing);
            judgement.fails &= judgement.decides;
            is_settled &= judgement.is_settled || !judgement.decides;
            if (!ARRAY_PUSH(&comparison->judgements, judgement))
                return FAIL_MEMORY(error);
        }
    }
    return is_settled;
}

static bool all_repeat_exactly(const struct comparison *comparison)
{
    ARRAY_EACH (candidate, &comparison->candidates)
        ARRAY_EACH (series, &candidate->series)
            if (!series_repeats_exactly(series))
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

/* Drops what an unfinished round had measured. */
static void keep_whole_rounds(struct comparison *comparison)
{
    for (size_t i = !comparison->rules.is_paired; i < comparison->candidates.count; i++)
        ARRAY_EACH (series, &comparison->candidates.items[i].series)
            series->values.count = comparison->rounds;
}

static int run_rounds(struct comparison *comparison, const struct comparison_options *options,
                      tly_error *error)
{
    uint64_t random = clock_now_ns();
    comparison->deciding_events = options->deciding_events;
    comparison->is_exact = measure_is_exact(&options->request);
    comparison->model = exact_model_of(&options->request.exact);
    TRY(set_up(comparison, ARRAY_LAST(&comparison->candidates), error));
    uint64_t started_ns = clock_now_ns();
    for (uint64_t i = 0; i < options->warm_ups; i++)
        TRY(run_round(comparison, options, RUN_UNMEASURED, &random, error));
    /* A call graph begins a block at each function, which can change simulated cycles a little. */
    if (comparison->model)
        TRY(run_round(comparison, options, RUN_ONLY_PROFILED, &random, error));
    for (double share = 0; share < 1;) {
        bool profiles = comparison->is_exact && !comparison->model && !comparison->rounds;
        int code =
            run_round(comparison, options, profiles ? RUN_PROFILED : RUN_MEASURED, &random, error);
        comparison->was_interrupted = code == -EINTR && comparison->rounds;
        if (comparison->was_interrupted)
            break;
        TRY(code);
        comparison->rounds++;
        TRY(check_values(comparison, options, error));
        share = share_spent(comparison, options, clock_now_ns() - started_ns);
        if (options->on_progress)
            options->on_progress(comparison->rounds, MIN(share, 1));
        if (options->rounds || share >= 1)
            continue;
        if (all_repeat_exactly(comparison))
            break;
        double risk = comparison->candidates.count > 1 ? risk_of_look(comparison->rounds) : 0;
        int is_settled = risk > 0 ? judge_all(comparison, options, risk, error) : 0;
        if (is_settled)
            return MIN(is_settled, 0);
    }
    keep_whole_rounds(comparison);
    int code = judge_all(comparison, options, RISK_OF_LAST_LOOK, error);
    return MIN(code, 0);
}

int comparison_run(struct comparison *comparison, const struct comparison_options *options,
                   tly_error *error)
{
    TRY(run_rounds(comparison, options, error));
    struct candidate *all = comparison->candidates.items;
    for (size_t i = 1; i < comparison->candidates.count; i++)
        if (!strcmp(all->functions.event ?: "", all[i].functions.event ?: ""))
            TRY(changes_find(&all[i].changes, &all->functions, &all[i].functions, error));
    return 0;
}

const struct judgement *comparison_judgements(const struct comparison *comparison, size_t place,
                                              size_t *count)
{
    *count = comparison->candidates.items[place].series.count;
    return &comparison->judgements.items[(place - 1) * *count];
}

void comparison_free(struct comparison *comparison)
{
    ARRAY_EACH (candidate, &comparison->candidates)
        candidate_free(candidate);
    array_free(&comparison->candidates);
    array_free(&comparison->judgements);
}
