/* A comparison for people: in a terminal, and in Markdown for a pull request. */
#include "base/scope.h"
#include "base/text_table.h"
#include "count/result/table.h"
#include "os/clock.h"
#include "profile/short_names.h"
#include "render/compare/comparison.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATHS_SHOWN = 5,
    CALLS_SHOWN = 8, /* of one path */
    FUNCTIONS_SHOWN = 10,
    PLOT_WIDTH = 48
};

static struct long_text amount(const struct series *series, double value)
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

static struct long_text median(const struct series *series)
{
    return amount(series, series_median(series));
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

static struct long_text signed_count(int64_t count)
{
    return text_format("%c%s", count < 0 ? '-' : '+', text_grouped(llabs(count)).text);
}

static struct long_text interval(const struct judgement *judgement)
{
    const struct series *a = judgement->a, *b = judgement->b;
    if (isnan(judgement->ratio))
        return text_format("not measured");
    if (series_repeats_exactly(a) && series_repeats_exactly(b))
        return text_format("%s %s", b->source == TLY_SOURCE_SIMULATED ? "simulated" : "exactly",
                           signed_count((int64_t)(b->values.items[0] - a->values.items[0])).text);
    if (judgement->low > 0 || isfinite(judgement->high))
        return text_format("%s%s to %s", b->source == TLY_SOURCE_SIMULATED ? "simulated " : "",
                           percent(judgement->low).text, percent(judgement->high).text);
    return text_format("too few runs");
}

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
        const struct series *series = candidate_series(candidate, event);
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
        series = candidate_series(&comparison->candidates.items[position], event);
        fprintf(out, "%s%2s │", position ? "" : "\n", label_of(position).text);
        write_bars(out, series, low, high);
        text_print(out, "│ %s\n", position ? "" : event);
    }
    if (series)
        TABLE_ROW(&((struct text_table){out, {{4, -PLOT_WIDTH / 2}, {0, PLOT_WIDTH / 2}}}),
                  amount(series, low).text, amount(series, high).text);
}

/* "main > parse > lex", from main if that is on the path. NULL if memory ran out. */
static char *path_text(const struct path_change *path)
{
    size_t start = 0, size;
    for (size_t i = path->depth; i--;)
        start = strcmp(path->names[i], "main") ? start : i;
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
static struct long_text function_text(const struct changes *changes, size_t row)
{
    struct long_text folded = short_name_of(changes->functions.items[row].name);
    for (size_t i = 0; i < MIN(changes->functions.count, FUNCTIONS_SHOWN); i++)
        if (i != row && !strcmp(folded.text, short_name_of(changes->functions.items[i].name).text))
            return text_format("%s", changes->functions.items[row].name);
    return folded;
}

static const char *profiled_name(const struct candidate *candidate)
{
    return candidate->functions.event ?: "Instructions";
}

static int width_of_events(const struct candidate *candidate)
{
    int width = 0;
    ARRAY_EACH (series, &candidate->series)
        width = MAX(width, (int)strlen(series->event));
    return width;
}

/* For a command that has nothing to be compared with. */
static void write_summary(FILE *out, const struct candidate *only)
{
    struct text_table table = {
        out, {{1, -width_of_events(only)}, {1, 14}, {1, 14}, {1, 12}, {1, 14}, {1, 14}}};
    fputc('\n', out);
    TABLE_ROW(&table, "", "median", "mean", "std. dev.", "min", "max");
    ARRAY_EACH (series, &only->series) {
        struct summary of = series_summary(series);
        TABLE_ROW(&table, series->event, amount(series, of.median).text,
                  amount(series, of.mean).text, amount(series, of.stddev).text,
                  amount(series, of.min).text, amount(series, of.max).text);
    }
}

static void write_table(FILE *out, const struct comparison *comparison, size_t position)
{
    static const char *const colours[] = {[VERDICT_INCONCLUSIVE] = "\033[33m",
                                          [VERDICT_SAME] = "\033[1m",
                                          [VERDICT_BETTER] = "\033[1;32m",
                                          [VERDICT_WORSE] = "\033[1;31m"};
    size_t count;
    const struct judgement *judgements = comparison_judgements(comparison, position, &count);
    int width = width_of_events(&comparison->candidates.items[position]);
    struct text_table table = {
        out, {{1, -width}, {1, 15}, {1, 15}, {1, 10}, {2, comparison->model ? -32 : -22}, {1}}};
    fputc('\n', out);
    TABLE_ROW(&table, "", "A", label_of(position).text, "change", "95% interval");
    for (const struct judgement *each = judgements; each < judgements + count; each++) {
        table.columns[5].colour = table_style_for(out).has_colour ? colours[each->verdict] : NULL;
        TABLE_ROW(
            &table, each->b->event, median(each->a).text, median(each->b).text,
            percent(each->ratio).text, interval(each).text,
            FORMATTED("%s%s", verdict_name(each->verdict), each->fails ? ", past the limit" : ""));
    }
    const struct changes *changes = &comparison->candidates.items[position].changes;
    const char *profiled = profiled_name(&comparison->candidates.items[position]);
    if (changes->functions.count)
        text_print(out, "\n %s by function\n", profiled);
    table = (struct text_table){out, {{1, 15}, {2}}};
    for (size_t i = 0; i < MIN(changes->functions.count, FUNCTIONS_SHOWN); i++)
        TABLE_ROW(&table, signed_count(changes->functions.items[i].cost).text,
                  function_text(changes, i).text);
    if (changes->functions.count > FUNCTIONS_SHOWN)
        TABLE_ROW(&table, "",
                  FORMATTED("and %zu more; --json has them all",
                            changes->functions.count - FUNCTIONS_SHOWN));
    if (changes->paths.count)
        text_print(out, "\n %s by call path\n", profiled);
    for (size_t i = 0; i < MIN(changes->paths.count, PATHS_SHOWN); i++) {
        AUTO_FREE char *path = path_text(&changes->paths.items[i]);
        TABLE_ROW(&table, signed_count(changes->paths.items[i].cost).text, path ?: "");
    }
    if (changes->paths.count > PATHS_SHOWN)
        TABLE_ROW(
            &table, "",
            FORMATTED("and %zu more; --json has them all", changes->paths.count - PATHS_SHOWN));
}

static void write_method(FILE *out, const struct comparison *comparison)
{
    bool compares = comparison->candidates.count > 1;
    fprintf(out, "%s %zu run%s%s.", compares ? "Medians of" : "From", comparison->rounds,
            comparison->rounds == 1 ? "" : "s",
            comparison->was_interrupted ? ", until interrupted" : "");
    if (comparison->model)
        fprintf(out, " Simulated by the model %s.", comparison->model->label);
    if (compares && (!comparison->is_exact || comparison->model))
        fprintf(out, " The verdict 'same' means within %g%%%s.", 100 * comparison->rules.margin,
                comparison->model ? ", for a simulated count" : "");
    if (isfinite(comparison->rules.fail_above))
        fprintf(out, " The limit is +%g%%.", 100 * comparison->rules.fail_above);
    if (!comparison->is_exact && !comparison->rules.is_paired)
        fputs(" The intervals leave out any drift of the machine since the baseline.", out);
    fputc('\n', out);
}

/* The first of a candidate's events whose counts miss some work, or NULL. */
static const struct series *first_partial(const struct candidate *candidate)
{
    ARRAY_EACH (series, &candidate->series)
        if (series->partial)
            return series;
    return NULL;
}

static struct long_text failures(const struct candidate *candidate)
{
    return text_format("failed in %zu run%s, the last time with status %d", candidate->failed_runs,
                       candidate->failed_runs == 1 ? "" : "s", candidate->failed_status);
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
        write_summary(out, comparison->candidates.items);
    write_plot(out, comparison);
    for (size_t position = 0; position < comparison->candidates.count; position++) {
        const struct candidate *candidate = &comparison->candidates.items[position];
        const struct series *series = first_partial(candidate);
        if (series)
            text_print(out, "\n %s's %s is %s\n", label_of(position).text, series->event,
                       series->partial);
        if (candidate->failed_runs)
            fprintf(out, "\n %s %s.\n", label_of(position).text, failures(candidate).text);
    }
    fputs("\n ", out);
    write_method(out, comparison);
}

/* No character that Markdown or HTML gives a meaning to is left, not even in a code element. */
static void write_code(FILE *out, const char *text)
{
    fputs("<code>", out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_plain = *at >= 0x80 || isalnum(*at) || strchr(" -./,=+", *at);
        fprintf(out, is_plain ? "%c" : "&#%d;", *at < ' ' ? ' ' : *at);
    }
    fputs("</code>", out);
}

static void write_markdown_table(FILE *out, const struct comparison *comparison, size_t position)
{
    const struct candidate *later = &comparison->candidates.items[position];
    fputs("### ", out);
    write_code(out, later->name);
    fputs(comparison->rules.is_paired ? " against " : " against the baseline of ", out);
    write_code(out, comparison->candidates.items->name);
    fputs("\n\n| Event | Before | After | Change | 95% interval | Verdict "
          "|\n|---|--:|--:|--:|---|---|\n",
          out);
    size_t count;
    const struct judgement *judgements = comparison_judgements(comparison, position, &count);
    for (const struct judgement *each = judgements; each < judgements + count; each++) {
        fputs("| ", out);
        write_code(out, each->b->event);
        fprintf(out, " | %s | %s | %s | %s | %s%s |\n", median(each->a).text, median(each->b).text,
                percent(each->ratio).text, interval(each).text, verdict_name(each->verdict),
                each->fails ? ", **past the limit**" : "");
    }
    if (later->changes.functions.count)
        fprintf(out, "\n| %s | Function |\n|--:|---|\n", profiled_name(later));
    for (size_t i = 0; i < MIN(later->changes.functions.count, FUNCTIONS_SHOWN); i++) {
        fprintf(out, "| %s | ", signed_count(later->changes.functions.items[i].cost).text);
        write_code(out, function_text(&later->changes, i).text);
        fputs(" |\n", out);
    }
    if (later->changes.paths.count)
        fprintf(out, "\n| %s | Call path |\n|--:|---|\n", profiled_name(later));
    for (size_t i = 0; i < MIN(later->changes.paths.count, PATHS_SHOWN); i++) {
        AUTO_FREE char *path = path_text(&later->changes.paths.items[i]);
        fprintf(out, "| %s | ", signed_count(later->changes.paths.items[i].cost).text);
        write_code(out, path ?: "");
        fputs(" |\n", out);
    }
    fputc('\n', out);
}

static void write_markdown_summary(FILE *out, const struct candidate *only)
{
    fputs("### ", out);
    write_code(out, only->name);
    fputs("\n\n| Event | Median | Mean | Std. dev. | Min | Max |\n|---|--:|--:|--:|--:|--:|\n",
          out);
    ARRAY_EACH (series, &only->series) {
        struct summary of = series_summary(series);
        fputs("| ", out);
        write_code(out, series->event);
        fprintf(out, " | %s | %s | %s | %s | %s |\n", amount(series, of.median).text,
                amount(series, of.mean).text, amount(series, of.stddev).text,
                amount(series, of.min).text, amount(series, of.max).text);
    }
    fputc('\n', out);
}

void comparison_write_markdown(FILE *out, const struct comparison *comparison)
{
    if (comparison->candidates.count == 1)
        write_markdown_summary(out, comparison->candidates.items);
    for (size_t position = 1; position < comparison->candidates.count; position++)
        write_markdown_table(out, comparison, position);
    ARRAY_EACH (candidate, &comparison->candidates) {
        const struct series *series = first_partial(candidate);
        if (series) {
            write_code(out, series->event);
            fputs(" of ", out);
            write_code(out, candidate->name);
            fputs(" is ", out);
            write_code(out, series->partial);
            fputs("\n\n", out);
        }
        if (candidate->failed_runs) {
            write_code(out, candidate->name);
            fprintf(out, " %s.\n\n", failures(candidate).text);
        }
    }
    write_method(out, comparison);
}
