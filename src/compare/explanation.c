#include "compare/explanation.h"

#include "base/scope.h"

#include <math.h>
#include <string.h>

/* Two runs whose counts vary, or whose surroundings differ, differ in many functions. So these are
 * then listed only if the verdict confirms a change, and the list is made to add up to that. */
static int list_changes_in(struct result *result, const struct judgement *judgement,
                           const struct function_counts *all_from,
                           const struct function_counts *all_to, tly_error *error)
{
    bool is_rep = !judgement->b->is_profiled;
    struct changes *changes = is_rep ? &result->rep_changes : &result->changes;
    bool is_noisy = judgement_has_allowance(judgement) || series_varies(judgement->a) ||
                    series_varies(judgement->b);
    if (is_noisy && !judgement_is_confirmed(judgement))
        return 0;
    AUTO(function_counts_free) struct function_counts from = {0};
    AUTO(function_counts_free) struct function_counts to = {0};
    TRY(function_counts_select(&from, all_from, is_rep, error));
    TRY(function_counts_select(&to, all_to, is_rep, error));
    TRY(changes_find(changes, &from, &to, error));
    /* The functions' shares of one call are rounded. */
    return is_noisy || !result->is_per_call
               ? changes_balance(changes, llround(judgement_difference(judgement)), is_noisy, error)
               : 0;
}

static int list_changes(struct result *result, const struct function_counts *from,
                        const struct function_counts *to, tly_error *error)
{
    const struct judgement *profiled = result_profiled(result);
    ARRAY_EACH (judgement, &result->judgements)
        if (judgement == profiled || (judgement->fails && series_is_rep(judgement->b)))
            TRY(list_changes_in(result, judgement, from, to, error));
    return 0;
}

static int find_causes(struct result *result, const series_list *a, const series_list *b,
                       const struct allowances *allowances, tly_error *error)
{
    AUTO(series_list_free) series_list corrected = {0};
    if (judgement_has_allowance(result->judgements.items) &&
        !judgement_is_confirmed(result->judgements.items))
        return 0;
    ARRAY_EACH (series, b) {
        struct series *copy = series_add_like(&corrected, series);
        double cost = allowances_of(allowances, result->benchmark, series).cost;
        if (!copy || !ARRAY_PUSH(&copy->values, series_median(series) - cost))
            return FAIL_MEMORY(error);
    }
    result->causes = causes_find(a, &corrected);
    return 0;
}

/* The first paths are those that lead to the first cost. */
static size_t count_shared_callers(const struct function_counts *counts)
{
    size_t depth = 0;
    while (depth < counts->paths.count && !counts->paths.items[depth].cost)
        depth++;
    for (size_t i = depth + 1; i < counts->paths.count; i++)
        depth = MIN(depth, counts->paths.items[i].parent - !!counts->paths.items[i].parent);
    return depth;
}

static int explain_benchmark(struct result *result, const struct candidate *const sides[2],
                             tly_error *error)
{
    AUTO(function_counts_free) struct function_counts from = {0};
    AUTO(function_counts_free) struct function_counts to = {0};
    for (int side = BEFORE; side <= AFTER; side++)
        if (benchmark_function_counts(result->sides[side], &sides[side]->functions,
                                      result_units(result, side, result->calls[side]),
                                      side == BEFORE ? &from : &to) < 0)
            return FAIL_MEMORY(error);
    result->shared_depth = MIN(count_shared_callers(&from), count_shared_callers(&to));
    return list_changes(result, &from, &to, error);
}

int results_explain(result_list *results, const struct candidate *first,
                    const struct candidate *later, tly_error *error)
{
    bool has_profiles = !strcmp(first->functions.event ?: "", later->functions.event ?: "");
    const struct allowances *allowances = &later->allowances;
    const struct function_counts *profile =
        allowances->profile.functions.count ? &allowances->profile : &later->functions;
    TRY(find_causes(results->items, &first->series, &later->series, allowances, error));
    TRY(has_profiles ? list_changes(results->items, &first->functions, profile, error) : 0);
    for (struct result *each = results->items + 1; each <= ARRAY_LAST(results); each++) {
        if (!result_is_compared(each) || !result_has_changed(each) || each->follows_clock)
            continue;
        TRY(find_causes(each, &each->series[BEFORE], &each->series[AFTER], allowances, error));
        TRY(has_profiles
                ? explain_benchmark(each, (const struct candidate *[]){first, later}, error)
                : 0);
    }
    return 0;
}
