#include "compare/results.h"

#include "base/scope.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum {
    /* The gate takes that much of a rep instruction's work for an instruction: a word. */
    REP_BYTES_PER_INSTRUCTION = 8,
};

struct judging {
    const struct candidate *sides[2];
    const struct verdict_rules *rules;
    size_t deciding_events;
    double risk;
    tly_error *error;
    bool runs_python;
};

static void result_free(struct result *result)
{
    array_free(&result->judgements);
    changes_free(&result->changes);
    changes_free(&result->rep_changes);
    series_list_free(&result->series[BEFORE]);
    series_list_free(&result->series[AFTER]);
}

void results_free(result_list *results)
{
    ARRAY_EACH (result, results)
        result_free(result);
    array_free(results);
}

bool result_is_compared(const struct result *result)
{
    return result->judgements.items->verdict < VERDICT_NEW;
}

const struct judgement *result_profiled(const struct result *result)
{
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->b->is_profiled && !isnan(judgement->ratio))
            return judgement;
    return NULL;
}

bool series_is_rep(const struct series *series)
{
    return !strcmp(series->event, REP_EVENT);
}

bool result_fails(const struct result *result)
{
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->fails)
            return true;
    return false;
}

bool result_has_changed(const struct result *result)
{
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->decides && judgement->verdict != VERDICT_SAME)
            return true;
    return result_fails(result);
}

/* Events */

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

/* NaN if either side has none. */
static double change_in_instructions(const series_list *a, const series_list *b)
{
    return series_list_median(b, "instructions") - series_list_median(a, "instructions");
}

/* A benchmark begins with empty caches, so it pays for each further line that its code has come to
 * lie on. In CPython, objects' addresses also decide which lookups collide, and when a new pool is
 * needed. For a short benchmark, either is over a usual limit. */
static bool has_only_moved(const struct judging *judging, const struct result *result,
                           const struct series *a, const struct series *b)
{
    if (!result->sides[BEFORE] || result->is_per_call)
        return false;
    double instructions = change_in_instructions(&result->series[BEFORE], &result->series[AFTER]);
    double change = fabs(series_median(b) - series_median(a));
    bool has_heap_moved = judging->runs_python && fabs(instructions) < LAYOUT_COUNT;
    if (b->source == TLY_SOURCE_SIMULATED && text_starts_with(b->event, "cycles"))
        return (has_heap_moved || instructions == 0) && change < LAYOUT_COUNT;
    if (series_is_rep(b))
        return has_heap_moved && change / REP_BYTES_PER_INSTRUCTION < LAYOUT_COUNT;
    return has_heap_moved && text_starts_with(b->event, "instructions");
}

static int add_judgement(const struct judging *judging, struct result *result,
                         const struct series *a, const struct series *b, bool decides)
{
    struct verdict_rules rules = *judging->rules;
    rules.fail_above = decides ? result->limit : INFINITY;
    rules.trusts_steady = result->defers;
    bool is_mean =
        result->is_per_call || (result->defers && (series_varies(a) || series_varies(b)));
    rules.exact_margin = is_mean ? rules.margin : 0;
    bool is_forgiven = has_only_moved(judging, result, a, b);
    if (!is_forgiven)
        rules.allowance = allowances_of(&judging->sides[AFTER]->allowances, result->benchmark, b);
    struct judgement judgement;
    TRY(check_alike(a, b, judging->error));
    TRY(judge(&judgement, a, b, &rules, judging->risk, judging->error));
    judgement.decides = decides;
    if (is_forgiven && judgement_has_interval(&judgement) && !a->partial && !b->partial) {
        if (decides && !result->moved && (judgement.fails || judgement.verdict != VERDICT_SAME))
            result->moved = b->source == TLY_SOURCE_SIMULATED ? "cycles" : "instructions";
        judgement.verdict = VERDICT_SAME;
        judgement.fails = false;
        judgement.is_settled = judgement.has_only_moved = true;
    }
    return ARRAY_PUSH(&result->judgements, judgement) ? 0 : FAIL_MEMORY(judging->error);
}

/* A rep instruction is one instruction whatever it does, so its work has a row if it has changed.
 * The limit applies to it and the instructions together, since a few more bytes are often a large
 * share of the bytes alone. */
static int judge_rep(const struct judging *judging, struct result *result, const series_list *a,
                     const series_list *b)
{
    const struct series *from = series_find(a, REP_EVENT), *to = series_find(b, REP_EVENT);
    if (!from || !to || !to->is_detail || from->missing || to->missing ||
        series_median(from) == series_median(to))
        return 0;
    struct judgement instructions = {0};
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->decides && judgement->b->is_profiled)
            instructions = *judgement;
    if (!instructions.decides)
        return 0;
    TRY(add_judgement(judging, result, from, to, true));
    struct judgement *rep = ARRAY_LAST(&result->judgements);
    double before = series_median(instructions.a);
    double allowed = result->limit * (before + series_median(from) / REP_BYTES_PER_INSTRUCTION);
    double growth = (judgement_difference(rep) - rep->allowance.doubt) / REP_BYTES_PER_INSTRUCTION;
    if (!instructions.fails)
        growth += judgement_difference(&instructions) - instructions.allowance.doubt;
    rep->fails = !rep->has_only_moved && rep->low > 1 && growth > allowed;
    rep->is_settled |= growth <= allowed;
    return 0;
}

static int judge_events(const struct judging *judging, struct result *result, const series_list *a,
                        const series_list *b)
{
    for (size_t i = 0; i < b->count; i++) {
        const struct series *series = &b->items[i], *reference = series_find(a, series->event);
        bool decides = i < judging->deciding_events;
        if (series->is_detail)
            continue;
        if (!reference)
            return FAIL(judging->error, EINVAL, "the baseline has no %s", series->event);
        TRY(add_judgement(judging, result, reference, series, decides));
        if (decides && reference->missing)
            return FAIL(judging->error, ENODATA, "the baseline has no value of %s: %s",
                        series->event, reference->missing);
    }
    return judge_rep(judging, result, a, b);
}

/* For what only one side has. The events are the later command's. */
static int list_events(const struct judging *judging, struct result *result,
                       const series_list *list, enum verdict verdict)
{
    const series_list *events = &judging->sides[AFTER]->series;
    for (size_t i = 0; i < events->count; i++) {
        const struct series *series =
            verdict == VERDICT_NEW ? &list->items[i] : series_find(list, events->items[i].event);
        if (series && !events->items[i].is_detail &&
            !ARRAY_PUSH(&result->judgements,
                        (struct judgement){series, series, NAN, NAN, NAN, verdict,
                                           .decides = i < judging->deciding_events,
                                           .is_settled = true}))
            return FAIL_MEMORY(judging->error);
    }
    return 0;
}

/* Benchmarks */

static size_t runs_with(const struct benchmark *benchmark)
{
    size_t count = 0;
    ARRAY_EACH (calls, &benchmark->calls.values)
        count += *calls > 0;
    return count;
}

static bool is_better_round(const struct benchmark *round, const struct benchmark *best)
{
    return !best || (ORDER_OF(runs_with(round), runs_with(best))
                         ?: ORDER_OF(round->iterations, best->iterations)) > 0;
}

/* Of the numbers of iterations that the most runs had, the largest. With `others`, it must be one
 * that they had too. NULL if there is none. */
static const struct benchmark *choose_round(const struct benchmarks *own, const char *name,
                                            const struct benchmarks *others)
{
    const struct benchmark *best = NULL;
    for (const struct benchmark *round = benchmarks_named(own, name); round;
         round = benchmarks_next(own, round)) {
        const struct benchmark *other =
            others ? benchmarks_find(others, name, round->iterations) : NULL;
        bool is_shared = other && runs_with(other) == other->calls.values.count;
        if (runs_with(round) && (!others || is_shared) && is_better_round(round, best))
            best = round;
    }
    return best;
}

static void choose_sides(const struct judging *judging, struct result *result)
{
    const char *name = result->benchmark;
    const struct benchmarks *before = &judging->sides[BEFORE]->benchmarks;
    const struct benchmarks *after = &judging->sides[AFTER]->benchmarks;
    const struct benchmark *shared = choose_round(after, name, before);
    result->sides[AFTER] = shared ?: choose_round(after, name, NULL);
    result->sides[BEFORE] = shared ? benchmarks_find(before, name, shared->iterations)
                                   : choose_round(before, name, NULL);
}

static bool calls_vary(const struct benchmark *benchmark)
{
    return benchmark->calls.values.count > 1 && !series_repeats_exactly(&benchmark->calls);
}

/* More calls are more work, unless a harness chose their number. */
static bool is_per_call(const struct judging *judging, const struct result *result)
{
    const struct benchmark *a = result->sides[BEFORE], *b = result->sides[AFTER];
    if (a->iterations != b->iterations || calls_vary(a) || calls_vary(b))
        return true;
    return result->calls[BEFORE] != result->calls[AFTER] &&
           (b->iterations || b->calls_follow_clock || !judging->sides[AFTER]->is_clock_known);
}

double result_units(const struct result *result, int side, double calls)
{
    return result->is_per_call ? fmax(calls, 1) * (double)MAX(result->sides[side]->iterations, 1)
                               : 1;
}

static int copy_series(struct result *result, int side, const series_list *command)
{
    const struct benchmark *benchmark = result->sides[side];
    for (size_t i = 0; benchmark && i < benchmark->series.count; i++) {
        const struct series *series = &benchmark->series.items[i];
        struct series *copy = series_add_like(&result->series[side], &command->items[i]);
        for (size_t run = 0; copy && run < series->values.count; run++) {
            double calls = benchmark->calls.values.items[run];
            if (calls > 0 && !ARRAY_PUSH(&copy->values, series->values.items[run] /
                                                            result_units(result, side, calls)))
                return -ENOMEM;
        }
        if (!copy)
            return -ENOMEM;
    }
    return 0;
}

static double limit_of(const struct verdict_rules *rules, const char *name)
{
    double limit = rules->fail_above;
    ARRAY_EACH (own, &rules->limits)
        if (benchmark_limit_matches(own, name))
            limit = own->share;
    return limit;
}

/* For work that follows the clock: a slower version may have done less in the same time. */
static void withhold_verdicts(struct result *result, const series_list *a, const series_list *b)
{
    if (change_in_instructions(a, b) == 0)
        return;
    result->follows_clock = true;
    ARRAY_EACH (judgement, &result->judgements)
        if (result->benchmark || !judgement->fails) {
            judgement->verdict = VERDICT_INCONCLUSIVE;
            judgement->fails = false;
        }
}

static int judge_benchmark(const struct judging *judging, struct result *result)
{
    const struct benchmark *a = result->sides[BEFORE], *b = result->sides[AFTER];
    for (int side = BEFORE; side <= AFTER; side++)
        result->calls[side] = result->sides[side] ? series_median(&result->sides[side]->calls) : 0;
    result->is_per_call = a && b && is_per_call(judging, result);
    for (int side = BEFORE; side <= AFTER; side++)
        if (copy_series(result, side, &judging->sides[side]->series) < 0)
            return FAIL_MEMORY(judging->error);
    if (!a || !b)
        return list_events(judging, result, &result->series[b ? AFTER : BEFORE],
                           b ? VERDICT_NEW : VERDICT_REMOVED);
    TRY(judge_events(judging, result, &result->series[BEFORE], &result->series[AFTER]));
    if (b->work_follows_clock)
        withhold_verdicts(result, &result->series[BEFORE], &result->series[AFTER]);
    return 0;
}

/* The later command's, and then those that only the first has. */
static int judge_benchmarks(const struct judging *judging, result_list *results)
{
    for (int side = AFTER; side >= BEFORE; side--)
        ARRAY_EACH (name, &judging->sides[side]->benchmarks.names.by_number) {
            struct result result = {name->bytes, .limit = limit_of(judging->rules, name->bytes)};
            choose_sides(judging, &result);
            if (!result.sides[side] || (side == BEFORE && result.sides[AFTER]))
                continue;
            if (!ARRAY_PUSH(results, result))
                return FAIL_MEMORY(judging->error);
            TRY(judge_benchmark(judging, ARRAY_LAST(results)));
        }
    return 0;
}

/* The whole command */

/* The later command's values, as if its benchmarks had counted what the first's did. */
static int without_benchmarks(const struct judging *judging, series_list *list)
{
    ARRAY_EACH (series, &judging->sides[AFTER]->series) {
        const struct series *first = series_find(&judging->sides[BEFORE]->series, series->event);
        struct series *copy = series_add_like(list, series);
        double added = first && first->inside.count ? series_median_inside(first) : 0;
        for (size_t run = 0; copy && run < series->values.count; run++) {
            double inside = run < series->inside.count ? series->inside.items[run] : 0;
            if (!ARRAY_PUSH(&copy->values, series->values.items[run] - inside + added))
                return -ENOMEM;
        }
        if (!copy)
            return -ENOMEM;
    }
    return 0;
}

/* Each benchmark has been held to its own limit, so the whole fails only by what lies outside them.
 * That grows for good reason with a new benchmark's setup, or if a harness chose the calls. */
static int judge_the_rest(const struct judging *judging, result_list *results)
{
    bool is_comparable = true, had_benchmarks = false;
    for (const struct result *each = results->items + 1; each <= ARRAY_LAST(results); each++) {
        had_benchmarks |= each->sides[BEFORE] != NULL;
        is_comparable &=
            each->sides[BEFORE] && !each->is_per_call && !each->sides[BEFORE]->iterations;
    }
    struct result *whole = results->items;
    if (!had_benchmarks && judging->sides[AFTER]->work_follows_clock)
        withhold_verdicts(whole, &judging->sides[BEFORE]->series, &judging->sides[AFTER]->series);
    if (!had_benchmarks)
        return 0;
    AUTO(result_free)
    struct result rest = {OUTSIDE_BENCHMARKS, .limit = whole->limit, .defers = true};
    if (is_comparable && without_benchmarks(judging, &rest.series[AFTER]) < 0)
        return FAIL_MEMORY(judging->error);
    if (is_comparable)
        TRY(judge_events(judging, &rest, &judging->sides[BEFORE]->series, &rest.series[AFTER]));
    for (size_t i = 0; i < whole->judgements.count; i++) {
        whole->judgements.items[i].decides &= is_comparable;
        whole->judgements.items[i].fails &=
            i < rest.judgements.count && rest.judgements.items[i].fails;
    }
    if (!is_comparable && judging->sides[AFTER]->work_follows_clock)
        withhold_verdicts(whole, &judging->sides[BEFORE]->series, &judging->sides[AFTER]->series);
    return 0;
}

/* A limit may be tighter than the margin, and what is past it is not the same. */
static void call_failures_worse(result_list *results)
{
    ARRAY_EACH (result, results)
        ARRAY_EACH (judgement, &result->judgements)
            if (judgement->fails)
                judgement->verdict = VERDICT_WORSE;
}

static bool runs_python(const struct candidate *candidate)
{
    ARRAY_EACH (function, &candidate->functions.functions)
        if (!strcmp(function->called.name, "_PyEval_EvalFrameDefault"))
            return true;
    return false;
}

int results_judge(result_list *results, const struct candidate *first,
                  const struct candidate *later, const struct verdict_rules *rules,
                  size_t deciding_events, double risk, tly_error *error)
{
    static const struct candidate nothing;
    const struct judging judging = {{first ?: &nothing, later}, rules, deciding_events, risk, error,
                                    first && runs_python(first)};
    results_free(results);
    if (!ARRAY_PUSH(results, (struct result){.limit = rules->fail_above,
                                             .defers = (first ?: later)->benchmarks.list.count}))
        return FAIL_MEMORY(error);
    TRY(first ? judge_events(&judging, results->items, &first->series, &later->series)
              : list_events(&judging, results->items, &later->series, VERDICT_NEW));
    TRY(judge_benchmarks(&judging, results));
    TRY(judge_the_rest(&judging, results));
    call_failures_worse(results);
    return 0;
}
