#include "compare/gate.h"

#include "exact/benchmarks.h"

#include <math.h>

bool gate_has_limit(const struct verdict_rules *rules)
{
    return isfinite(rules->fail_above) || rules->limits.count;
}

bool gate_fails(const struct comparison *comparison)
{
    ARRAY_EACH (results, &comparison->results)
        ARRAY_EACH (result, results)
            if (result_fails(result))
                return true;
    return false;
}

#define PATTERN_HINT "a function needs a symbol, and must not be inlined; 'nm -C' lists them"

static int check_found(const struct comparison *comparison, const trigger_names *patterns,
                       size_t position, tly_error *error)
{
    const struct candidate *candidate = &comparison->candidates.items[position];
    bool lost_all =
        gate_has_limit(&comparison->rules) && comparison->results.items[position].count > 1;
    if (candidate->benchmarks.list.count || (!patterns->count && !lost_all))
        return 0;
    int code = FAIL(error, ENODATA, "'%s' ran no benchmark%s", candidate->command,
                    patterns->count ? " that --benchmarks matches" : ", so none could be judged");
    error_hint(error, "%s",
               patterns->count ? PATTERN_HINT
                               : "if they were all removed on purpose, save a new baseline");
    return code;
}

/* Against a baseline, what a pattern matched there is reported as removed. */
static int check_patterns_are_used(const struct comparison *comparison,
                                   const trigger_names *patterns, tly_error *error)
{
    uint64_t matched = 0;
    ARRAY_EACH (candidate, &comparison->candidates)
        matched |= candidate->matched_patterns;
    for (size_t i = 0; comparison->rules.is_paired && i < patterns->count; i++)
        if (!(matched & pattern_bit(i))) {
            int code = FAIL(error, EINVAL, "--benchmarks names '%s', which matches nothing",
                            patterns->items[i]);
            error_hint(error, PATTERN_HINT);
            return code;
        }
    return 0;
}

static int check_limit_is_used(const struct comparison *comparison,
                               const struct benchmark_limit *limit, tly_error *error)
{
    ARRAY_EACH (results, &comparison->results)
        ARRAY_EACH (result, results)
            if (result->benchmark && benchmark_limit_matches(limit, result->benchmark))
                return 0;
    return FAIL(error, EINVAL, "--fail-above names '%s', which matches no benchmark",
                limit->pattern);
}

static int check_judged(const struct result *result, tly_error *error)
{
    if (!isfinite(result->limit) || !result_is_compared(result))
        return 0;
    if (result->follows_clock && !result->defers) {
        int code =
            FAIL(error, ENODATA,
                 "cannot judge %s: its work follows the clock, so a slower version does less",
                 result->benchmark ?: "the command");
        error_hint(error,
                   "give it a fixed number of iterations, as with Go's -test.benchtime=100x, "
                   "or name the function that it repeats with --benchmarks");
        return code;
    }
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->decides && !judgement_has_interval(judgement) && judgement->ratio != 0)
            return FAIL(error, ENODATA,
                        "there were too few runs for --fail-above to judge; allow more");
    return 0;
}

static int check_any_judged(const result_list *results, tly_error *error)
{
    ARRAY_EACH (result, results)
        if (isfinite(result->limit) && result_is_compared(result) &&
            result->judgements.items->decides)
            return 0;
    int code = FAIL(error, ENODATA,
                    "nothing was judged: every benchmark that has a limit is new or removed");
    error_hint(error, "if they were renamed on purpose, save a new baseline");
    return code;
}

int gate_check(const struct comparison *comparison, const struct comparison_options *options,
               tly_error *error)
{
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++)
        TRY(check_found(comparison, &options->request.benchmark_patterns, i, error));
    TRY(check_patterns_are_used(comparison, &options->request.benchmark_patterns, error));
    ARRAY_EACH (limit, &comparison->rules.limits)
        TRY(check_limit_is_used(comparison, limit, error));
    ARRAY_EACH (results, &comparison->results)
        ARRAY_EACH (result, results)
            TRY(check_judged(result, error));
    for (size_t i = 1; gate_has_limit(&comparison->rules) && i < comparison->candidates.count; i++)
        TRY(check_any_judged(&comparison->results.items[i], error));
    return 0;
}
