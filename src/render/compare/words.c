#include "render/compare/words.h"

#include "base/scope.h"
#include "measure/variation.h"
#include "os/clock.h"
#include "profile/short_names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_EXPLAINED = 3, /* benchmarks */
    MOST_EXPLAINED = 10,
    CALLS_SHOWN = 8,  /* of one path */
    CAUSE_SHARE = 10, /* a cause is named if it is a tenth of the largest */
};

struct long_text words_amount(const struct series *series, double value)
{
    if (series->missing || isnan(value))
        return text_format("-");
    if (!strcmp(series->unit, "ns"))
        return text_format("%.3f ms", value / NS_PER_MS);
    if (!strcmp(series->unit, "bytes"))
        return text_format("%.1f MiB", value / (1 << 20));
    if (!series->unit[0] && value < 0x1p63)
        return text_format("%s", text_grouped(llround(value)).text);
    AUTO_FREE char *unit = text_printable_copy(series->unit); /* from a baseline or a catalog */
    return text_format("%.5g %.64s", value, unit ?: "?");
}

/* A tiny change keeps two digits, down to one part in a million. */
static struct long_text percent(double ratio)
{
    double change = 100 * (ratio - 1), size = fabs(change);
    int decimals = size == 0 || size >= 0.01 ? 2 : size >= 0.001 ? 4 : 5;
    if (size > 0 && size < 0.0001)
        return text_format("%c<0.0001%%", change < 0 ? '-' : '+');
    return isfinite(ratio) ? text_format("%+.*f%%", decimals, change) : text_format("?");
}

struct long_text words_signed(int64_t count)
{
    return text_format("%c%s", count < 0 ? '-' : '+', text_grouped(llabs(count)).text);
}

static struct long_text interval(const struct judgement *judgement, bool is_whole)
{
    const struct series *a = judgement->a, *b = judgement->b;
    if (isnan(judgement->ratio))
        return text_format("not measured");
    if (series_repeats_exactly(a) && series_repeats_exactly(b) &&
        !judgement_has_allowance(judgement))
        return text_format("%s %s",
                           b->source == TLY_SOURCE_SIMULATED ? "simulated"
                           : is_whole                        ? "exactly"
                                                             : "about",
                           words_signed(llround(b->values.items[0] - a->values.items[0])).text);
    if (judgement_has_interval(judgement))
        return text_format("%s%s to %s", b->source == TLY_SOURCE_SIMULATED ? "simulated " : "",
                           percent(judgement->low).text, percent(judgement->high).text);
    return text_format("too few runs");
}

static const char *verdict_words(const struct judgement *judgement)
{
    bool is_more = judgement->verdict == VERDICT_WORSE;
    if (judgement->b->source != TLY_SOURCE_EXACT ||
        (!is_more && judgement->verdict != VERDICT_BETTER))
        return verdict_name(judgement->verdict);
    if (text_starts_with(judgement->b->event, "instructions"))
        return is_more ? "more instructions" : "fewer instructions";
    return is_more ? "more" : "fewer";
}

/* A mean of a few instructions needs its fraction. */
static struct long_text value(const struct result *result, const struct series *series)
{
    double median = series_median(series);
    return result->is_per_call && median < 1000 ? text_format("%.2f", median)
                                                : words_amount(series, median);
}

struct judgement_words words_judgement(const struct result *result,
                                       const struct judgement *judgement)
{
    struct judgement_words words = {value(result, judgement->a), value(result, judgement->b),
                                    .verdict = text_format("%s", verdict_words(judgement))};
    if (!result_is_compared(result)) {
        *(judgement->verdict == VERDICT_NEW ? &words.before : &words.after) = text_format("-");
        return words;
    }
    words.change = percent(judgement->ratio);
    words.interval = result->follows_clock ? text_format("follows the clock")
                                           : interval(judgement, !result->is_per_call);
    return words;
}

struct long_text words_past_limit(const struct comparison *comparison, const struct result *result)
{
    return result->limit == comparison->rules.fail_above
               ? text_format("past the limit")
               : text_format("past the limit of +%g%%", 100 * result->limit);
}

struct long_text words_basis(const struct result *result)
{
    const struct benchmark *side = result->sides[AFTER] ?: result->sides[BEFORE];
    if (result->moved)
        return text_format("within %s %s", text_grouped(LAYOUT_COUNT).text, result->moved);
    if (result->is_per_call)
        return text_format("per %s", side->iterations ? "iteration" : "call");
    if (side && side->iterations > 1)
        return text_format("%s iterations", text_grouped(side->iterations).text);
    if (result_is_compared(result) && result->calls[BEFORE] != result->calls[AFTER])
        return text_format("from %.0f calls to %.0f", result->calls[BEFORE], result->calls[AFTER]);
    return text_format("%s", "");
}

size_t words_cause_count(const struct causes *causes)
{
    size_t count = 0;
    while (count < causes->count &&
           llabs(causes->list[count].cycles) >= llabs(causes->list->cycles) / CAUSE_SHARE)
        count++;
    return count;
}

const char *words_cause(const struct cause *cause)
{
    static const char *const texts[CAUSE_KINDS][2] = {
        [CAUSE_INSTRUCTIONS] = {"more instructions", "fewer instructions"},
        [CAUSE_STALLS] = {"more waiting for slow operations", "less waiting for slow operations"},
        [CAUSE_CACHE_MISSES] = {"more cache misses", "fewer cache misses"},
        [CAUSE_MISPREDICTIONS] = {"more branch mispredictions", "fewer branch mispredictions"},
        [CAUSE_SYSTEM_CALLS] = {"more system calls", "fewer system calls"},
        [CAUSE_PAGE_FAULTS] = {"more page faults, or more I/O", "fewer page faults, or less I/O"},
    };
    return texts[cause->kind][cause->cycles < 0];
}

/* The place of the first function whose name begins `name`, up to any arguments; or the depth. */
static size_t place_of(const struct path_change *path, const char *name)
{
    size_t place = 0;
    while (place < path->depth && !(text_starts_with(name, path->names[place]) &&
                                    strchr("/(", name[strlen(path->names[place])])))
        place++;
    return place;
}

char *words_path(const struct result *result, const struct path_change *path)
{
    size_t start = place_of(path, result->benchmark ?: "main"), size;
    if (start == path->depth)
        start = result->shared_depth ?: place_of(path, "main");
    start = start < path->depth ? start : 0;
    size_t first = MAX(start, path->depth - MIN(path->depth, CALLS_SHOWN));
    char *text = NULL;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fputs(first > start ? "... > " : "", out);
    for (size_t i = first; i < path->depth; i++)
        fprintf(out, i > first ? " > %s" : "%s", short_name_of(path->names[i]).text);
    fclose(out);
    return text;
}

/* The name is folded, unless another row would then read the same. */
struct long_text words_function(const struct changes *changes, size_t row)
{
    struct long_text folded = short_name_of(changes->functions.items[row].name);
    for (size_t i = 0; i < MIN(changes->functions.count, FUNCTIONS_SHOWN); i++)
        if (i != row && !strcmp(folded.text, short_name_of(changes->functions.items[i].name).text))
            return text_format("%s", changes->functions.items[row].name);
    return folded;
}

const char *words_profiled_event(const struct candidate *candidate)
{
    return candidate->functions.event ?: "Instructions";
}

static double size_of_change(const struct result *result)
{
    double ratio = result->judgements.items->ratio;
    return isnan(ratio) ? 0 : fabs(log(ratio));
}

static int by_importance(const void *first, const void *second)
{
    const struct result *const *a = first, *const *b = second;
    return ORDER_OF(result_fails(*b), result_fails(*a))
               ?: ORDER_OF(size_of_change(*b), size_of_change(*a)) ?: ORDER_OF(*a, *b);
}

result_pointers words_changed_benchmarks(const result_list *results)
{
    result_pointers changed = {0};
    ARRAY_EACH (result, results)
        if (result->benchmark && result_is_compared(result) && result_has_changed(result) &&
            !ARRAY_PUSH(&changed, result))
            break;
    ARRAY_SORT(&changed, by_importance);
    return changed;
}

/* A shifted heap changes every benchmark's exact count a little. */
size_t words_explained_count(const result_pointers *changed)
{
    size_t count = MIN(changed->count, FEWEST_EXPLAINED);
    while (count < MIN(changed->count, MOST_EXPLAINED) &&
           (result_fails(changed->items[count]) || size_of_change(changed->items[count]) >= 0.01))
        count++;
    return count;
}

bool words_explain_whole(const result_list *results, const result_pointers *changed)
{
    const struct result *whole = results->items;
    return !whole->defers || result_fails(whole) || (!changed->count && result_has_changed(whole));
}

const char *words_unjudged(const result_list *results)
{
    const struct result *whole = results->items;
    if (whole->follows_clock && whole->defers)
        return "The whole command's work follows the clock, so only its benchmarks are judged.";
    if (whole->follows_clock)
        return "The command's work follows the clock, so a slower version does less. Use "
               "--benchmarks to judge the functions that it repeats.";
    if (!result_is_compared(whole) || !isfinite(whole->limit) || whole->judgements.items->decides)
        return NULL;
    ARRAY_EACH (result, results)
        if (result->benchmark &&
            (result->is_per_call || (result->sides[AFTER] ?: result->sides[BEFORE])->iterations))
            return "The limit applies only to the benchmarks, since a harness chose how often "
                   "they ran.";
    return "The work outside the benchmarks has no limit while some are new, since it includes "
           "their setup.";
}

void words_write_method(FILE *out, const struct comparison *comparison)
{
    bool compares = comparison->candidates.count > 1;
    fprintf(out, "%s %zu run%s%s.", compares && comparison->rounds > 1 ? "Medians of" : "From",
            comparison->rounds, comparison->rounds == 1 ? "" : "s",
            comparison->was_interrupted ? ", until interrupted" : "");
    if (comparison->model)
        fprintf(out, " Simulated by the model %s.", comparison->model->label);
    if (comparison->fixed_date)
        fprintf(out, " The date is fixed (--pin date=%u), so that work that depends on it repeats.",
                comparison->fixed_date);
    if (compares && (!comparison->is_exact || comparison->model))
        fprintf(out, " The verdict 'same' means within %g%%%s.", 100 * comparison->rules.margin,
                comparison->model ? ", for a simulated count" : "");
    if (isfinite(comparison->rules.fail_above))
        fprintf(out, " The limit is +%g%%.", 100 * comparison->rules.fail_above);
    if (compares && comparison->is_exact && !comparison->model)
        fputs(" Exact counts ignore what each instruction costs; --simulate models that.", out);
    if (!comparison->is_exact && !comparison->rules.is_paired)
        fputs(" The intervals leave out any drift of the machine since the baseline.", out);
    fputc('\n', out);
}

const struct series *words_first_partial(const struct candidate *candidate)
{
    ARRAY_EACH (series, &candidate->series)
        if (series->partial)
            return series;
    return NULL;
}

struct long_text words_failures(const struct candidate *candidate)
{
    return text_format("failed in %zu run%s, the last time with status %d", candidate->failed_runs,
                       candidate->failed_runs == 1 ? "" : "s", candidate->failed_status);
}

bool words_has_allowance(const struct comparison *comparison, size_t position)
{
    ARRAY_EACH (result, &comparison->results.items[position])
        ARRAY_EACH (judgement, &result->judgements)
            if (judgement_has_allowance(judgement))
                return true;
    return false;
}

void words_write_allowance(FILE *out, const struct comparison *comparison, size_t position,
                           const char *indent)
{
    const struct difference *difference =
        &comparison->candidates.items[position].allowances.difference;
    struct allowance whole = comparison->results.items[position].items->judgements.items->allowance;
    size_t more = difference->variables[SIDE_HERE], fewer = difference->variables[SIDE_BASELINE];
    const char *separator = ": ";
    fputs("ran in other surroundings than the baseline", out);
    if (more || fewer)
        fprintf(out, "%svariables (%zu new, %zu gone)", EXCHANGE(separator, ", "), more, fewer);
    else if (difference->value_bytes)
        fprintf(out, "%sthe variables' values", EXCHANGE(separator, ", "));
    if (difference->path_bytes)
        fprintf(out, "%spaths", EXCHANGE(separator, ", "));
    if (difference->has_other_user)
        fprintf(out, "%sthe user", separator);
    fprintf(out,
            ".\n%sThey account for %s of its count, give or take %s. The changes and intervals "
            "allow for that.\n",
            indent, words_signed(llround(whole.cost)).text,
            text_grouped(llround(whole.doubt)).text);
}

void words_write_variation(FILE *out, const struct candidate *candidate, const char *bullet)
{
    struct variation_cause causes[MAX_VARIATION_CAUSES];
    size_t count = variation_causes(candidate->variation_sources, causes);
    fprintf(out, "counts vary from run to run. %s\n",
            count > 1 ? "The cause is likely among these:" : "The likely cause:");
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s\n", bullet, causes[i].advice);
}
