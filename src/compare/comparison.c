#include "compare/comparison.h"

#include "base/random.h"
#include "base/scope.h"
#include "os/clock.h"

#include <string.h>

#define USUAL_TIME_NS (10 * NS_PER_SECOND)
enum {
    ROUNDS_TO_SAVE = 40 /* more narrow no interval, for the drift between two days is larger */
};

static int run_helper(struct contender *helper, tly_error *error)
{
    AUTO(event_list_free) struct event_list events = {0};
    TRY(helper ? event_list_parse(&events, "duration_time", NULL, error) : 0);
    struct measure_request request = {.events = &events};
    return helper ? contender_run(helper, &request, RUN_UNMEASURED, error) : 0;
}

/* A new order each round makes any effect of going first or last a part of the noise. */
static int run_round(struct contest *contest, const struct contest_options *options,
                     enum run_purpose purpose, uint64_t *random, tly_error *error)
{
    size_t first = !contest->rules.is_paired, count = contest->contenders.count - first;
    AUTO_FREE size_t *order = calloc(count, sizeof *order);
    if (!order)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(random, i + 1);
        order[i] = order[other];
        order[other] = first + i;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(run_helper(options->prepare, error));
        TRY(contender_run(&contest->contenders.items[order[i]], &options->request, purpose, error));
    }
    return 0;
}

/* An event that decides and has no value, or only a part of one, must not let a gate pass. */
static int check_values(const struct contest *contest, const struct contest_options *options,
                        tly_error *error)
{
    for (size_t i = !contest->rules.is_paired; i < contest->contenders.count; i++) {
        const struct contender *contender = &contest->contenders.items[i];
        for (size_t j = 0; j < options->deciding_events; j++) {
            const struct series *series = &contender->series.items[j];
            if (series->missing)
                return FAIL(error, ENODATA, "cannot count %s of '%s': %s", series->event,
                            contender->command, series->missing);
            if (series->partial && options->needs_whole_counts) {
                int code = FAIL(error, ENODATA, "cannot count all the %s of '%s'", series->event,
                                contender->command);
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
static int judge_all(struct contest *contest, const struct contest_options *options, double risk,
                     tly_error *error)
{
    const struct contender *first = contest->contenders.items;
    bool is_settled = true;
    contest->judgements.count = 0;
    for (const struct contender *later = first + 1; later <= ARRAY_LAST(&contest->contenders);
         later++) {
        ARRAY_EACH (series, &later->series) {
            const struct series *reference = contender_series(first, series->event);
            if (!reference)
                return FAIL(error, EINVAL, "the baseline has no %s", series->event);
            TRY(check_alike(reference, series, error));
            struct judgement judgement;
            TRY(judge(&judgement, reference, series, &contest->rules, risk, error));
            judgement.decides = (size_t)(series - later->series.items) < options->deciding_events;
            if (judgement.decides && reference->missing)
                return FAIL(error, ENODATA, "the baseline has no value of %s: %s", series->event,
                            reference->missing);
            judgement.fails &= judgement.decides;
            is_settled &= judgement.is_settled || !judgement.decides;
            if (!ARRAY_PUSH(&contest->judgements, judgement))
                return FAIL_MEMORY(error);
        }
    }
    return is_settled;
}

static bool all_repeat_exactly(const struct contest *contest)
{
    ARRAY_EACH (contender, &contest->contenders)
        ARRAY_EACH (series, &contender->series)
            if (!series_repeats_exactly(series))
                return false;
    return true;
}

static double share_spent(const struct contest *contest, const struct contest_options *options,
                          uint64_t elapsed_ns)
{
    double rounds = (double)contest->rounds;
    if (options->rounds)
        return rounds / (double)options->rounds;
    double share = (double)elapsed_ns / (double)(options->time_ns ?: USUAL_TIME_NS);
    if (contest->contenders.count == 1)
        share = MAX(share, rounds / ROUNDS_TO_SAVE);
    return options->time_ns ? share : MIN(share, rounds / ROUNDS_FOR_AN_INTERVAL);
}

/* Drops what an unfinished round had measured. */
static void keep_whole_rounds(struct contest *contest)
{
    for (size_t i = !contest->rules.is_paired; i < contest->contenders.count; i++)
        ARRAY_EACH (series, &contest->contenders.items[i].series)
            series->values.count = contest->rounds;
}

static int run_rounds(struct contest *contest, const struct contest_options *options,
                      tly_error *error)
{
    uint64_t random = clock_now_ns();
    contest->is_exact = translated_is_chosen(&options->request);
    TRY(run_helper(options->setup, error));
    uint64_t started_ns = clock_now_ns();
    for (uint64_t i = 0; i < options->warm_ups; i++)
        TRY(run_round(contest, options, RUN_UNMEASURED, &random, error));
    for (double share = 0; share < 1;) {
        bool profiles = contest->is_exact && !contest->rounds;
        int code =
            run_round(contest, options, profiles ? RUN_PROFILED : RUN_MEASURED, &random, error);
        contest->was_interrupted = code == -EINTR && contest->rounds;
        if (contest->was_interrupted)
            break;
        TRY(code);
        contest->rounds++;
        TRY(check_values(contest, options, error));
        share = share_spent(contest, options, clock_now_ns() - started_ns);
        if (options->on_progress)
            options->on_progress(contest->rounds, MIN(share, 1));
        if (options->rounds || share >= 1)
            continue;
        if (all_repeat_exactly(contest))
            break;
        double risk = contest->contenders.count > 1 ? risk_of_look(contest->rounds) : 0;
        int is_settled = risk > 0 ? judge_all(contest, options, risk, error) : 0;
        if (is_settled)
            return MIN(is_settled, 0);
    }
    keep_whole_rounds(contest);
    int code = judge_all(contest, options, RISK_OF_LAST_LOOK, error);
    return MIN(code, 0);
}

int contest_run(struct contest *contest, const struct contest_options *options, tly_error *error)
{
    TRY(run_rounds(contest, options, error));
    struct contender *all = contest->contenders.items;
    for (size_t i = 1; i < contest->contenders.count && all->functions.instructions.count; i++)
        TRY(function_counts_changes(&all->functions, &all[i].functions, &all[i].changes, error));
    return 0;
}

const struct judgement *contest_judgements(const struct contest *contest, size_t place,
                                           size_t *count)
{
    *count = contest->contenders.items[place].series.count;
    return &contest->judgements.items[(place - 1) * *count];
}

void contest_free(struct contest *contest)
{
    ARRAY_EACH (contender, &contest->contenders)
        contender_free(contender);
    array_free(&contest->contenders);
    array_free(&contest->judgements);
}
