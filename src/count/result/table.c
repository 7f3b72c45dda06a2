#include "count/result/table.h"

#include "base/scope.h"
#include "base/text_table.h"
#include "count/result/ratio.h"
#include "os/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define YELLOW "\033[33m"
#define PLAIN "\033[m"

struct table_style table_style_for(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return (struct table_style){.has_colour = isatty(fileno(out)) && !(no_colour && *no_colour) &&
                                              terminal && strcmp(terminal, "dumb") != 0};
}

static void paint(FILE *out, struct table_style style, const char *colour)
{
    if (style.has_colour)
        fputs(colour, out);
}

struct quantity {
    char number[48];
    const char *unit;
};

static struct quantity quantity_of(const struct row *row, double value)
{
    struct quantity shown = {.unit = row->count.unit ?: ""};
    int decimals = row->count.scale != 1 || row->is_metric ? 2 : 0;
    if (!strcmp(shown.unit, "ns")) {
        value /= NS_PER_MS;
        shown.unit = "ms";
        decimals = 3;
    } else if (!strcmp(shown.unit, "bytes")) {
        value /= 1 << 20;
        shown.unit = "MiB";
        decimals = 1;
    }
    double size = value < 0 ? -value : value;
    if (size >= 1e19 || (row->is_metric && size > 0 && size < 0.1)) {
        snprintf(shown.number, sizeof shown.number, "%.3g", value);
        return shown;
    }
    char digits[32];
    int length = snprintf(digits, sizeof digits, "%.*f", decimals, size);
    snprintf(shown.number, sizeof shown.number, "%s%s%s%s", value < 0 ? "-" : "",
             text_grouped(strtoull(digits, NULL, 10)).text, decimals ? "." : "",
             digits + length - decimals);
    return shown;
}

static struct quantity value_of(const struct row *row)
{
    struct quantity shown = quantity_of(row, row_value(row));
    if (!status_has_value(row->count.status))
        snprintf(shown.number, sizeof shown.number, "%s", tly_status_name(row->count.status));
    else if (!row->is_real && row->count.scale == 1 && !row->count.unit[0])
        snprintf(shown.number, sizeof shown.number, "%s", text_grouped(row->count.value).text);
    shown.unit = status_has_value(row->count.status) ? shown.unit : "";
    return shown;
}

static void print_heading(FILE *out, const struct split *split, struct table_style style)
{
    paint(out, style, BOLD);
    fputs(split->kind == SPLIT_NONE ? " total" : "", out);
    if (split->region || split->cgroup)
        text_print(out, " %s %s", split->region ? "region" : "cgroup",
                   split->region ?: split->cgroup);
    if (split->cpu >= 0)
        fprintf(out, " CPU %d", split->cpu);
    if (split->tid >= 0 || split->pid >= 0)
        fprintf(out, " %s %d", split->tid >= 0 ? "thread" : "process",
                MAX(split->tid, 0) ?: split->pid);
    if (split->command)
        text_print(out, " (%s)", split->command);
    paint(out, style, PLAIN);
    fputc('\n', out);
}

/* Remarks follow the name in a column of their own. */
static FILE *remark(FILE *out, int *gap)
{
    fprintf(out, "%*s", *gap + 2, "");
    *gap = 0;
    return out;
}

static void print_spread(FILE *out, const struct row *row, int *gap)
{
    const struct spread *spread = &row->spread;
    double calls = row_calls(row);
    if (calls > 0 || (row->split.region && !spread->is_of_mean && !spread->is_over_ranks))
        fprintf(remark(out, gap), "%s call%s",
                text_grouped((uint64_t)MIN(calls + 0.5, 0x1p63)).text,
                calls < 1.5 && calls > 0 ? "" : "s");
    if (row_imbalance(row) > 0) {
        fprintf(remark(out, gap), "imbalance %.2f", row_imbalance(row));
        if (spread->busiest_rank >= 0)
            fprintf(out, " at rank %d", spread->busiest_rank);
    } else if (spread->is_of_mean && row_value(row) > 0 && spread->n > 1) {
        fprintf(remark(out, gap), "± %.2f%%", 100 * spread->stddev / row_value(row));
    }
    if (spread->n > 1 && spread_has_range(spread))
        fprintf(remark(out, gap), "(%s to %s)", quantity_of(row, spread->min).number,
                quantity_of(row, spread->max).number);
}

static void print_estimate(FILE *out, const struct row *row, int *gap)
{
    double low = row_low(row), high = row_high(row);
    fprintf(remark(out, gap), "estimated from %.0f%% of the time", 100 * row->count.coverage);
    if (high > low)
        fprintf(out, ", 95%%: %s to %s", quantity_of(row, low).number,
                quantity_of(row, high).number);
}

static void print_row(FILE *out, const struct row *row, struct ratio ratio, int name_width,
                      struct table_style style)
{
    bool has_value = status_has_value(row->count.status);
    struct quantity value = value_of(row);
    const char *colour = !style.has_colour ? NULL : has_value ? BOLD : YELLOW;
    const struct text_table table = {out, {{0, 11}, {0, 19, colour}, {1, -4}, {1, -name_width}}};
    char time[32];
    snprintf(time, sizeof time, "%.3f", (double)row->time_ns / NS_PER_SECOND);
    int gap =
        TABLE_CELLS(&table, row->time_ns ? time : NULL, value.number, value.unit, row->count.event);
    if (ratio.unit)
        fprintf(remark(out, &gap), "%s%.2f%s%s", ratio.is_estimated ? "~" : "", ratio.value,
                ratio.unit[0] == '%' ? "" : " ", ratio.unit);
    if (has_value && row->spread.n)
        print_spread(out, row, &gap);
    paint(out, style, YELLOW);
    if (row->count.status == TLY_ESTIMATED)
        print_estimate(out, row, &gap);
    paint(out, style, PLAIN DIM);
    if (has_value && row->is_user_only)
        fputs("user mode only", remark(out, &gap));
    if (has_value && source_is_engine(row->count.source))
        fputs(tly_source_name(row->count.source), remark(out, &gap));
    if (has_value && row->count.source == TLY_SOURCE_RUSAGE && row->meaning < EVENT_ELAPSED_TIME)
        fputs("from rusage", remark(out, &gap));
    paint(out, style, PLAIN);
    if (row->remark && !row->time_ns && row->split.kind == SPLIT_NONE)
        fputs(row->remark, remark(out, &gap));
    fputc('\n', out);
}

void table_print(FILE *out, const row_list *rows, struct table_style style)
{
    USE_C_LOCALE;
    int name_width = 0;
    ARRAY_EACH (row, rows)
        name_width = MAX(name_width, (int)strnlen(row->count.event, 48));
    for (size_t first = 0, size; first < rows->count; first += size) {
        const struct row *part = &rows->items[first];
        size = rows_of_part(rows, first);
        if (size < rows->count || part->split.region)
            print_heading(out, &part->split, style);
        for (const struct row *row = part; row < part + size; row++)
            if (!style.hides_missing || status_has_value(row->count.status))
                print_row(out, row, ratio_of(row, part, size, style.elapsed_ns), name_width, style);
    }
}

static bool shares_note(const struct row *a, const struct row *b)
{
    return b->split.kind == SPLIT_NONE && b->count.reason && a->count.status == b->count.status &&
           !strcmp(a->count.reason, b->count.reason);
}

static void begin_note(FILE *out, const char **before, struct table_style style)
{
    fputs(EXCHANGE(*before, ""), out);
    paint(out, style, DIM);
}

/* Earlier than `row`, a total whose whole reason is the end of this one's; or NULL. */
static const struct row *gives_cause(const row_list *rows, const struct row *row)
{
    const char *cause = strstr(row->count.reason, "; ");
    for (const struct row *other = rows->items; cause && other < row; other++)
        if (other->split.kind == SPLIT_NONE && !strcmp(other->count.reason ?: "", cause + 2))
            return other;
    return NULL;
}

/* `earlier` is a row whose note has given the cause already, or NULL. */
static void end_note(FILE *out, const char *reason, const struct row *earlier,
                     struct table_style style)
{
    AUTO_FREE char *effect = earlier ? strndup(reason, strstr(reason, "; ") - reason) : NULL;
    text_print(out, ": %s", effect ?: reason);
    if (effect)
        text_print(out, ", for the same cause as %s", earlier->count.event);
    paint(out, style, PLAIN);
    fputc('\n', out);
}

/* Each reason once, unless a total gives it too. The totals come last. */
static void print_region_notes(FILE *out, const row_list *rows, const char **before,
                               struct table_style style)
{
    if (!rows->count || !rows->items->split.region)
        return;
    AUTO(intern_free) struct intern told = {0};
    ARRAY_EACH (row, rows)
        if (row->split.kind == SPLIT_NONE && row->count.reason)
            intern_string(&told, row->count.reason);
    ARRAY_EACH (row, rows) {
        const char *reason = row->count.reason;
        if (!row->split.region || row->split.pid >= 0 || !reason ||
            intern_find(&told, reason, strlen(reason)) >= 0)
            continue;
        intern_string(&told, reason);
        begin_note(out, before, style);
        fputs(" regions", out);
        end_note(out, reason, NULL, style);
    }
}

static void print_model_note(FILE *out, const row_list *rows, const char **before,
                             struct table_style style)
{
    ARRAY_EACH (row, rows) {
        if (row->model) {
            begin_note(out, before, style);
            fputs(" simulated", out);
            end_note(out, FORMATTED("by the model %s, and not measured on this CPU", row->model),
                     NULL, style);
            return;
        }
    }
}

void table_print_notes(FILE *out, const row_list *rows, struct table_style style)
{
    const char *before = "\n";
    print_model_note(out, rows, &before, style);
    print_region_notes(out, rows, &before, style);
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];
        if (row->split.kind != SPLIT_NONE || !row->count.reason)
            continue;
        size_t first = 0;
        while (!shares_note(row, &rows->items[first]))
            first++;
        if (first < i)
            continue;
        begin_note(out, &before, style);
        for (size_t j = i; j < rows->count; j++)
            if (shares_note(row, &rows->items[j]))
                text_print(out, "%s %s", j > i ? "," : "", rows->items[j].count.event);
        if (row->count.status != TLY_COUNTED)
            fprintf(out, " (%s)", tly_status_name(row->count.status));
        end_note(out, row->count.reason, gives_cause(rows, row), style);
    }
}

int table_print_all(FILE *out, const row_list *rows, uint64_t elapsed_ns)
{
    struct table_style style = table_style_for(out);
    style.elapsed_ns = elapsed_ns;
    table_print(out, rows, style);
    table_print_notes(out, rows, style);
    return ferror(out) ? -EIO : 0;
}
