/* The columns of `perf stat -x`: [time,] [part,] value, unit, event, [spread,] running time, its
 * share of the enabled time, and a ratio with its unit. A simulated value has two more: "simulated"
 * and its model. */
#include "base/text.h"
#include "count/result/ratio.h"
#include "os/clock.h"
#include "render/counts/counts.h"
#include "render/format/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void write_part(FILE *out, const struct split *split, const char *separator)
{
    if (split->kind == SPLIT_CPU)
        csv_write_text(out, FORMATTED("CPU%d", split->cpu), separator);
    else
        csv_write_text(
            out,
            FORMATTED("%s-%d", split->command ?: "", split->tid >= 0 ? split->tid : split->pid),
            separator);
    fputs(separator, out);
}

static void write_value(FILE *out, const struct row *row, const char *separator)
{
    const tly_count *count = &row->count;
    bool is_clock = meaning_is_cpu_time(row->meaning);
    if (!status_has_value(count->status))
        fputs(count->status == TLY_UNSUPPORTED ? "<not supported>" : "<not counted>", out);
    else if (is_clock || count->scale != 1 || row->is_metric)
        fprintf(out, "%.2f", row_value(row) / (is_clock ? NS_PER_MS : 1));
    else if (row->is_real)
        fprintf(out, "%.0f", row->real);
    else
        fprintf(out, "%" PRIu64, count->value);
    fputs(separator, out);
    csv_write_text(out, is_clock ? "msec" : count->unit, separator);
    fputs(separator, out);
}

static void write_row(FILE *out, const struct row *row, struct ratio ratio, const char *separator)
{
    bool has_value = status_has_value(row->count.status);
    if (row->time_ns)
        fprintf(out, "%16.9f%s", (double)row->time_ns / NS_PER_SECOND, separator);
    if (row->split.kind != SPLIT_NONE && !row->split.cgroup)
        write_part(out, &row->split, separator);
    write_value(out, row, separator);
    bool adds_mode = row->is_user_only && !strchr(row->count.event, ':');
    csv_write_text(out, FORMATTED("%s%s", row->count.event, adds_mode ? ":u" : ""), separator);
    if (row->split.cgroup) {
        fputs(separator, out);
        csv_write_text(out, row->split.cgroup, separator);
    }
    if (row->spread.n) { /* perf gives the standard error of the mean */
        double error = row->spread.stddev / sqrt((double)row->spread.n);
        fprintf(out, "%s%.2f%%", separator,
                has_value && row_value(row) > 0 ? 100 * error / row_value(row) : 0);
    }
    fprintf(out, "%s%" PRIu64 "%s%.2f%s", separator, row->running_ns, separator,
            100 * row->count.coverage, separator);
    if (ratio.unit)
        fprintf(out, "%.3f%s%s", ratio.value, separator, ratio.unit + strspn(ratio.unit, "% "));
    else
        fputs(separator, out);
    if (row->model) {
        fprintf(out, "%s%s%s", separator, tly_source_name(row->count.source), separator);
        csv_write_text(out, row->model, separator);
    }
    fputc('\n', out);
}

void counts_write_perf(FILE *out, const row_list *rows, const char *separator, uint64_t elapsed_ns)
{
    bool is_split = false;
    for (size_t first = 0, size; first < rows->count; first += size) {
        const struct row *part = &rows->items[first];
        size = rows_of_part(rows, first);
        if (part->split.region || (is_split && part->split.kind == SPLIT_NONE))
            continue;
        is_split |= part->split.kind != SPLIT_NONE;
        for (const struct row *row = part; row < part + size; row++)
            write_row(out, row, ratio_of(row, part, size, elapsed_ns), separator);
    }
}
