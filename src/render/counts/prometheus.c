#include "render/counts/prometheus.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file/output_file.h"

#include <string.h>

static int add_rows(struct prometheus *exporter, const row_list *rows, tly_error *error)
{
    ARRAY_EACH (each, rows) {
        struct row row = *each;
        row.count.reason = NULL;
        ssize_t number =
            row_keep_strings(&row, &exporter->strings) ? row_number(&exporter->keys, &row, 0) : -1;
        if (number < 0 || ((size_t)number == exporter->series.count &&
                           !ARRAY_PUSH(&exporter->series, (struct prometheus_series){0})))
            return FAIL_MEMORY(error);
        struct prometheus_series *series = &exporter->series.items[number];
        if (series->last.time_ns == row.time_ns) /* an event that was named twice */
            continue;
        if (status_has_value(row.count.status)) {
            series->has_sum = true;
            series->sum += row_value(&row);
        } else {
            series->unmeasured_ns += row.time_ns - series->last.time_ns;
        }
        series->last = row;
    }
    return 0;
}

static void write_label(FILE *out, const char *before, const char *name, const char *text)
{
    fprintf(out, "%s%s=\"", before, name);
    for (size_t length; *text; text += length ?: 1) {
        length = text_character_length(text);
        if (!length)
            fputs("\ufffd", out);
        else if (strchr("\\\"\n", *text))
            fprintf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else
            fwrite(text, 1, length, out);
    }
    fputc('"', out);
}

enum family {
    FAMILY_EVENTS,
    FAMILY_SECONDS,
    FAMILY_UNMEASURED,
    FAMILY_METRIC,
    FAMILY_STATUS,
    FAMILIES
};

static const struct {
    const char *name, *type, *help;
} families[] = {
    [FAMILY_EVENTS] = {"tallyho_events_total", "counter", "Events since tallyho started."},
    [FAMILY_SECONDS] = {"tallyho_clock_seconds_total", "counter", "Time since tallyho started."},
    [FAMILY_UNMEASURED] = {"tallyho_unmeasured_seconds_total", "counter",
                           "Time that the event's counter leaves out."},
    [FAMILY_METRIC] = {"tallyho_metric", "gauge", "A metric over the last interval."},
    [FAMILY_STATUS] = {"tallyho_status", "gauge", "What the last interval's figure was."},
};

static enum family family_of(const struct row *row)
{
    if (row->is_metric)
        return FAMILY_METRIC;
    return strcmp(row->count.unit, "ns") ? FAMILY_EVENTS : FAMILY_SECONDS;
}

static void write_sample(FILE *out, const struct prometheus *exporter, enum family family,
                         const struct prometheus_series *series)
{
    const struct row *row = &series->last;
    const char *cgroup = row->split.cgroup ?: exporter->cgroup;
    fputs(families[family].name, out);
    write_label(out, "{", "event", row->count.event);
    if (row->split.cpu >= 0)
        fprintf(out, ",cpu=\"%d\"", row->split.cpu);
    if (cgroup)
        write_label(out, ",", "cgroup", cgroup);
    if (row->model) {
        write_label(out, ",", "source", tly_source_name(row->count.source));
        write_label(out, ",", "model", row->model);
    }
    if (family == FAMILY_STATUS)
        write_label(out, ",", "status", tly_status_name(row->count.status));
    double values[] = {[FAMILY_EVENTS] = series->sum,
                       [FAMILY_SECONDS] = series->sum / NS_PER_SECOND,
                       [FAMILY_UNMEASURED] = (double)series->unmeasured_ns / NS_PER_SECOND,
                       [FAMILY_METRIC] = row_value(row),
                       [FAMILY_STATUS] = 1};
    fprintf(out, "} %s\n", text_real(values[family]).text);
}

/* A total beside its parts would be counted twice by sum(). */
static bool is_sum_of_others(const struct prometheus *exporter, const struct row *row)
{
    ARRAY_EACH (other, &exporter->series) {
        if (row->split.kind != SPLIT_NONE || other->last.split.kind == SPLIT_NONE)
            break;
        if (other->last.count.event == row->count.event)
            return !row->is_metric;
    }
    return false;
}

/* A counter that stood still through an interval with no value would read as a rate of 0. */
static bool belongs_to(enum family family, const struct prometheus_series *series)
{
    const struct row *row = &series->last;
    if (family == FAMILY_UNMEASURED)
        return series->has_sum && !row->is_metric;
    return family == FAMILY_STATUS ||
           (family == family_of(row) && status_has_value(row->count.status));
}

int prometheus_update(struct prometheus *exporter, const row_list *rows, tly_error *error)
{
    TRY(add_rows(exporter, rows, error));
    AUTO(output_file_close) struct output_file file;
    TRY(output_file_open(&file, exporter->path, OUTPUT_WHOLE, error));
    for (enum family family = 0; family < FAMILIES; family++) {
        const char *name = families[family].name;
        fprintf(file.out, "# HELP %s %s\n# TYPE %s %s\n", name, families[family].help, name,
                families[family].type);
        ARRAY_EACH (series, &exporter->series)
            if (belongs_to(family, series) && !is_sum_of_others(exporter, &series->last))
                write_sample(file.out, exporter, family, series);
    }
    return output_file_finish(&file, error);
}

void prometheus_free(struct prometheus *exporter)
{
    array_free(&exporter->series);
    intern_free(&exporter->keys);
    intern_free(&exporter->strings);
}
