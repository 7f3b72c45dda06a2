#include "compare/gate.h"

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

/* Whether the first command or the baseline has benchmarks, and none of them has run again. */
static bool lacks_all(const result_list *results)
{
    bool lacks_some = false;
    ARRAY_EACH (result, results) {
        if (result->sides[BEFORE] && result->sides[AFTER])
            return false;
        lacks_some |= result->sides[BEFORE] != NULL;
    }
    return lacks_some;
}

static int check_found(const struct comparison *comparison, const trigger_names *patterns,
                       size_t position, tly_error *error)
{
    const struct candidate *candidate = &comparison->candidates.items[position];
    int code = 0;
    if (patterns->count && !candidate->benchmarks.list.count) {
        code = FAIL(error, ENODATA, "'%s' ran no benchmark that --benchmarks matches",
                    candidate->command);
        error_hint(error, "a function needs a symbol, and must not be inlined; 'nm -C' lists them");
    } else if (gate_has_limit(&comparison->rules) &&
               lacks_all(&comparison->results.items[position])) {
        code = FAIL(error, ENODATA, "'%s' ran none of the benchmarks of '%s', so none was judged",
                    candidate->command, comparison->candidates.items->command);
        error_hint(error, "if they were all renamed or removed on purpose, save a new baseline");
    }
    return code;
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
    if (result->follows_clock) {
        int code =
            FAIL(error, ENODATA,
                 "cannot judge %s: its work follows the clock, so a slower version does less",
                 result->benchmark ?: "the command");
        error_hint(error, "give it a fixed number of iterations, or make the function that it "
                          "repeats the benchmark");
        return code;
    }
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement->decides &&
            !(judgement->low > 0 || isfinite(judgement->high) || judgement->ratio == 0))
            return FAIL(error, ENODATA,
                        "there were too few runs for --fail-above to judge; allow more");
    return 0;
}

int gate_check(const struct comparison *comparison, const struct comparison_options *options,
               tly_error *error)
{
    for (size_t i = comparison_first_measured(comparison); i < comparison->candidates.count; i++)
        TRY(check_found(comparison, &options->request.benchmark_patterns, i, error));
    ARRAY_EACH (limit, &comparison->rules.limits)
        TRY(check_limit_is_used(comparison, limit, error));
    ARRAY_EACH (results, &comparison->results)
        ARRAY_EACH (result, results)
            TRY(check_judged(result, error));
    return 0;
}
