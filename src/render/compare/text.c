/* A comparison in a terminal. */
#include "base/scope.h"
#include "base/text_table.h"
#include "count/result/table.h"
#include "render/compare/words.h"

#include <math.h>
#include <string.h>

enum {
    PLOT_WIDTH = 48,
    WIDEST_NAME = 60, /* a longer one pushes its row to the right */
};

/* A to Z, and then AA, AB and so on. */
static struct short_text label_of(size_t position)
{
    char last = (char)('A' + position % 26);
    return position < 26 ? (struct short_text){{last}}
                         : (struct short_text){{(char)('A' + position / 26 - 1), last}};
}

static void write_bars(FILE *out, const struct series *series, double low, double high)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t counts[PLOT_WIDTH] = {0}, most = 1;
    ARRAY_EACH (value, &series->values) {
        double position = fmax(0, fmin((*value - low) / (high - low) * PLOT_WIDTH, PLOT_WIDTH - 1));
        size_t count = ++counts[(int)position];
        most = MAX(most, count);
    }
    for (int i = 0; i < PLOT_WIDTH; i++)
        fputs(bars[(counts[i] * (LENGTH_OF(bars) - 1) + most - 1) / most], out);
}

/* Of the event that decides. Runs far out to the right share the last column. */
static void write_plot(FILE *out, const struct comparison *comparison)
{
    const char *event = ARRAY_LAST(&comparison->candidates)->series.items->event;
    double low = INFINITY, high = 0, middle = 0;
    ARRAY_EACH (candidate, &comparison->candidates) {
        const struct series *series = series_find(&candidate->series, event);
        if (series->missing || series_repeats_exactly(series))
            return;
        middle = fmax(middle, series_median(series));
        ARRAY_EACH (value, &series->values) {
            low = fmin(low, *value);
            high = fmax(high, *value);
        }
    }
    high = fmin(high, middle + 4 * (middle - low));
    if (high <= low)
        return;
    const struct series *series = NULL;
    for (size_t position = 0; position < comparison->candidates.count; position++) {
        series = series_find(&comparison->candidates.items[position].series, event);
        fprintf(out, "%s%2s │", position ? "" : "\n", label_of(position).text);
        write_bars(out, series, low, high);
        text_print(out, "│ %s\n", position ? "" : event);
    }
    if (series)
        TABLE_ROW(&((struct text_table){out, {{4, -PLOT_WIDTH / 2}, {0, PLOT_WIDTH / 2}}}),
                  words_amount(series, low).text, words_amount(series, high).text);
}

static const char *row_name(const struct result *result, const struct judgement *judgement)
{
    return result->benchmark ?: judgement->b->event;
}

/* Of the first column, which both the whole command and its benchmarks are in. */
static int width_of_names(const result_list *results)
{
    size_t width = 0;
    ARRAY_EACH (result, results)
        ARRAY_EACH (judgement, &result->judgements)
            width = MAX(width, strlen(row_name(result, judgement)));
    return (int)MIN(width, WIDEST_NAME);
}

static void write_summary_row(struct text_table *table, const struct result *result,
                              const struct judgement *judgement)
{
    const struct series *series = judgement->b;
    struct summary of = series_summary(series);
    struct long_text basis = words_basis(result);
    TABLE_ROW(table, row_name(result, judgement), words_amount(series, of.median).text,
              words_amount(series, of.mean).text, words_amount(series, of.stddev).text,
              words_amount(series, of.min).text, words_amount(series, of.max).text,
              *basis.text ? basis.text : NULL);
}

static void write_row(struct text_table *table, const struct comparison *comparison,
                      const struct result *result, const struct judgement *judgement)
{
    static const char *const colours[] = {
        [VERDICT_INCONCLUSIVE] = "\033[33m", [VERDICT_SAME] = "\033[1m",
        [VERDICT_BETTER] = "\033[1;32m",     [VERDICT_WORSE] = "\033[1;31m",
        [VERDICT_NEW] = "\033[33m",          [VERDICT_REMOVED] = "\033[33m"};
    if (comparison->candidates.count == 1) {
        write_summary_row(table, result, judgement);
        return;
    }
    struct judgement_words words = words_judgement(result, judgement);
    struct long_text basis = words_basis(result);
    table->columns[5].colour =
        table_style_for(table->out).has_colour ? colours[judgement->verdict] : NULL;
    TABLE_ROW(table, row_name(result, judgement), words.before.text, words.after.text,
              words.change.text, words.interval.text,
              FORMATTED("%s%s%s", words.verdict.text, judgement->fails ? ", " : "",
                        judgement->fails ? words_past_limit(comparison, result).text : ""),
              *basis.text ? FORMATTED("(%s)", basis.text) : NULL);
}

/* The whole command's events, and then a table of the benchmarks for each event that decides. */
static void write_rows(struct text_table *table, const struct comparison *comparison,
                       size_t position)
{
    const result_list *results = &comparison->results.items[position];
    ARRAY_EACH (judgement, &results->items->judgements)
        write_row(table, comparison, results->items, judgement);
    const series_list *events = &comparison->candidates.items[position].series;
    for (size_t i = 0; i < events->count; i++) {
        bool has_heading = false;
        for (const struct result *each = results->items + 1; each <= ARRAY_LAST(results); each++)
            ARRAY_EACH (judgement, &each->judgements) {
                if (!judgement->decides ||
                    strcasecmp(judgement->b->event, events->items[i].event) != 0)
                    continue;
                if (!EXCHANGE(has_heading, true))
                    text_print(table->out, "\n %s by benchmark\n", events->items[i].event);
                write_row(table, comparison, each, judgement);
            }
    }
}

/* For a command that has nothing to be compared with. */
static void write_summary(FILE *out, const struct comparison *comparison)
{
    int width = width_of_names(comparison->results.items);
    struct text_table table = {out,
                               {{1, -width}, {1, 14}, {1, 14}, {1, 12}, {1, 14}, {1, 14}, {2}}};
    fputc('\n', out);
    TABLE_ROW(&table, "", "median", "mean", "std. dev.", "min", "max");
    write_rows(&table, comparison, 0);
}

static void write_rest(const struct text_table *table, size_t count, size_t shown)
{
    if (count > shown)
        TABLE_ROW(table, "", FORMATTED("and %zu more; --json has them all", count - shown));
}

static void write_heading(FILE *out, const struct result *result, const char *event, const char *by)
{
    text_print(out, "\n %s%s%s by %s\n", event, result->benchmark ? " of " : "",
               result->benchmark ?: "", by);
}

static void write_paths(FILE *out, const struct result *result, const struct changes *changes,
                        const char *event)
{
    struct text_table table = {out, {{1, 15}, {2}}};
    if (changes->paths.count)
        write_heading(out, result, event, "call path");
    for (size_t i = 0; i < MIN(changes->paths.count, PATHS_SHOWN); i++) {
        AUTO_FREE char *path = words_path(result, &changes->paths.items[i]);
        TABLE_ROW(&table, words_signed(changes->paths.items[i].cost).text, path ?: "");
    }
    write_rest(&table, changes->paths.count, PATHS_SHOWN);
}

static void write_explanation(FILE *out, const struct candidate *candidate,
                              const struct result *result)
{
    const struct changes *changes = &result->changes;
    const char *profiled = words_profiled_event(candidate);
    struct text_table table = {out, {{1, 15}, {2}}};
    size_t causes = result_has_changed(result) ? words_cause_count(&result->causes) : 0;
    if (causes)
        write_heading(out, result, "cycles", "cause");
    for (const struct cause *cause = result->causes.list; cause < result->causes.list + causes;
         cause++)
        TABLE_ROW(&table, words_signed(cause->cycles).text, words_cause(cause));
    /* A benchmark's paths are short, and end in its functions. */
    size_t functions = result->benchmark ? 0 : changes->functions.count;
    if (functions)
        write_heading(out, result, profiled, "function");
    for (size_t i = 0; i < MIN(functions, FUNCTIONS_SHOWN); i++)
        TABLE_ROW(&table, words_signed(changes->functions.items[i].cost).text,
                  words_function(changes, i).text);
    write_rest(&table, functions, FUNCTIONS_SHOWN);
    write_paths(out, result, changes, profiled);
    write_paths(out, result, &result->rep_changes, REP_EVENT);
}

static void write_table(FILE *out, const struct comparison *comparison, size_t position)
{
    const struct candidate *candidate = &comparison->candidates.items[position];
    const result_list *results = &comparison->results.items[position];
    struct text_table table = {out,
                               {{1, -width_of_names(results)},
                                {1, 15},
                                {1, 15},
                                {1, 10},
                                {2, comparison->model ? -32 : -22},
                                {1},
                                {1}}};
    fputc('\n', out);
    TABLE_ROW(&table, "", "A", label_of(position).text, "change", "95% interval");
    write_rows(&table, comparison, position);
    AUTO(array_free) result_pointers changed = words_changed_benchmarks(results);
    for (size_t i = 0; i < words_explained_count(&changed); i++)
        write_explanation(out, candidate, changed.items[i]);
    if (words_explain_whole(results, &changed))
        write_explanation(out, candidate, results->items);
    if (words_unjudged(results))
        fprintf(out, "\n %s\n", words_unjudged(results));
}

void comparison_write_text(FILE *out, const struct comparison *comparison)
{
    for (size_t position = 0; position < comparison->candidates.count; position++)
        text_print(out, "%2s  %s%s\n", label_of(position).text,
                   comparison->candidates.items[position].name,
                   position || comparison->rules.is_paired ? "" : "  (the baseline)");
    for (size_t position = 1; position < comparison->candidates.count; position++)
        write_table(out, comparison, position);
    if (comparison->candidates.count == 1)
        write_summary(out, comparison);
    write_plot(out, comparison);
    for (size_t position = 0; position < comparison->candidates.count; position++) {
        const struct candidate *candidate = &comparison->candidates.items[position];
        const struct series *series = words_first_partial(candidate);
        if (series)
            text_print(out, "\n %s's %s is %s\n", label_of(position).text, series->event,
                       series->partial);
        if (candidate->failed_runs)
            fprintf(out, "\n %s %s.\n", label_of(position).text, words_failures(candidate).text);
        if (words_has_allowance(comparison, position)) {
            fprintf(out, "\n %s ", label_of(position).text);
            words_write_allowance(out, comparison, position, " ");
        }
        if (candidate_varies(candidate) && (position || comparison->rules.is_paired)) {
            fprintf(out, "\n %s's ", label_of(position).text);
            words_write_variation(out, candidate, "   ");
        }
    }
    fputs("\n ", out);
    words_write_method(out, comparison);
}
