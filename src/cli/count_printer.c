#include "cli/count_printer.h"

#include "base/scope.h"
#include "base/text.h"
#include "count/result/table.h"
#include "os/clock.h"
#include "os/process/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FIELD(name) offsetof(struct format_settings, name)

const struct command_option format_options[] = {
    {"json", 'j', NULL, option_flag, FIELD(json), "write one JSON object per line"},
    {"csv", 0, NULL, option_flag, FIELD(csv), "write CSV, with a header"},
    {"field-separator", 'x', "SEP", option_text, FIELD(separator),
     "write the columns of perf stat -x"},
    {"output", 'o', "FILE", option_text, FIELD(path),
     "write to FILE; %r, %h and %p are the rank, host and PID"},
    {"append", 0, NULL, option_flag, FIELD(appends), "append to the file of -o"},
    {"json-output", 0, NULL, option_flag, FIELD(json)},
    {"big-num", 'B', NULL, option_ignored},
    {"prometheus", 0, "FILE", option_text, FIELD(prometheus),
     "with -I, update FILE for Prometheus's node exporter"},
    {0},
};

int count_printer_open(struct count_printer *printer, tly_error *error)
{
    const struct format_settings *format = printer->format;
    if (format->json + format->csv + !!format->separator > 1)
        return FAIL(error, EINVAL, "give one of --json, --csv and -x");
    if (format->separator && !format->separator[0])
        return FAIL(error, EINVAL, "the separator of -x is empty");
    if (format->appends && !format->path)
        return FAIL(error, EINVAL, "--append has no effect without -o");
    printer->exporter = (struct prometheus){format->prometheus, printer->request->target.cgroup};
    TRY(format->path ? launcher_output_path(format->path, &printer->path, error) : 0);
    /* An empty update proves that the file can be written, and retires an earlier run's figures. */
    TRY(format->prometheus ? prometheus_update(&printer->exporter, &(row_list){0}, error) : 0);
    enum output_kind kind = format->appends              ? OUTPUT_APPENDED
                            : printer->expects_intervals ? OUTPUT_FOLLOWED
                                                         : OUTPUT_RESULTS;
    return output_file_open(&printer->file, printer->path, kind, error);
}

static bool is_translated(const row_list *rows)
{
    ARRAY_EACH (row, rows)
        if (source_is_engine(row->count.source) && status_has_value(row->count.status))
            return true;
    return false;
}

static void print_title(const struct count_printer *printer, const row_list *rows,
                        uint64_t elapsed_ns)
{
    const struct target_spec *target = &printer->request->target;
    FILE *out = printer->file.out;
    fputc('\n', out);
    if (launcher_rank().rank >= 0)
        fprintf(out, " rank %d:", launcher_rank().rank);
    if (target->kind == TARGET_COMMAND) {
        for (char *const *word = target->argv; *word; word++)
            text_print(out, " %s", *word);
    } else if (target->kind == TARGET_CGROUP) {
        text_print(out, " cgroup %s", target->cgroup);
    } else if (target->kind == TARGET_CPUS) {
        fputs(cpus_count(&target->cpus) ? " CPU" : " all CPUs", out);
        CPUS_EACH (cpu, &target->cpus)
            fprintf(out, " %d", cpu);
    } else {
        fputs(target->kind == TARGET_THREADS ? " thread" : " process", out);
        ARRAY_EACH (id, &target->ids)
            fprintf(out, " %d", *id);
    }
    fprintf(out, ": %.4f s", (double)elapsed_ns / NS_PER_SECOND);
    if (is_translated(rows))
        fputs(" under translation", out);
    if (printer->runs > 1)
        fprintf(out, ", the mean of %" PRIu64 " runs", printer->runs);
    fputs("\n\n", out);
}

static bool continues_a_file(const struct count_printer *printer)
{
    struct stat status;
    return printer->format->appends && !fstat(fileno(printer->file.out), &status) && status.st_size;
}

static void begin(struct count_printer *printer)
{
    if (printer->has_begun)
        return;
    printer->has_begun = true;
    if (printer->format->json)
        counts_write_json_header(printer->file.out, printer->request->target.argv,
                                 &printer->request->metrics, printer->request->events,
                                 exact_model_of(&printer->request->exact));
    else if (printer->format->csv && !continues_a_file(printer))
        counts_write_csv_header(printer->file.out);
}

/* perf's columns have no place for a reason. */
static void warn_of_missed_work(const row_list *rows)
{
    const char *told = "";
    ARRAY_EACH (row, rows) {
        const char *missed = row_missed_work(row);
        if (row->split.kind != SPLIT_NONE || !missed || !strcmp(EXCHANGE(told, missed), missed))
            continue;
        text_print(stderr, "tallyho: %s\n", missed);
    }
}

/* It looks like a comment, since the columns may be going to the same place. */
static void mention_regions(const row_list *rows)
{
    ARRAY_EACH (row, rows) {
        if (row->split.region) {
            fputs("# tallyho: the command marked regions, which -x has no column for; use --csv or "
                  "--json\n",
                  stderr);
            return;
        }
    }
}

static int print(struct count_printer *printer, const row_list *rows, uint64_t elapsed_ns,
                 bool is_total, tly_error *error)
{
    begin(printer);
    FILE *out = printer->file.out;
    const char *separator = printer->format->separator;
    if (printer->format->json) {
        counts_write_json(out, rows);
    } else if (printer->format->csv) {
        counts_write_csv(out, rows);
    } else if (separator) {
        if (is_total)
            warn_of_missed_work(rows);
        mention_regions(rows);
        if (!is_total || !printer->has_intervals) /* perf's scripts expect no total after them */
            counts_write_perf(out, rows, strcmp(separator, "\\t") ? separator : "\t", elapsed_ns);
    } else {
        struct table_style style = table_style_for(out);
        style.hides_missing = printer->hides_missing;
        style.elapsed_ns = elapsed_ns;
        if (is_total)
            print_title(printer, rows, elapsed_ns);
        table_print(out, rows, style);
        if (is_total) {
            table_print_notes(out, rows, style);
            fputc('\n', out);
        }
    }
    return is_total ? output_file_finish(&printer->file, error)
                    : output_file_publish(&printer->file, error);
}

int count_printer_interval(void *context, const row_list *rows, uint64_t elapsed_ns,
                           tly_error *error)
{
    struct count_printer *printer = context;
    if (printer->format->prometheus) {
        TRY(prometheus_update(&printer->exporter, rows, error));
        if (!printer->path) /* it may run for months, so it fills no log unasked */
            return 0;
    }
    printer->has_intervals = true;
    return print(printer, rows, elapsed_ns, false, error);
}

int count_printer_totals(void *printer, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    return print(printer, rows, elapsed_ns, true, error);
}

void count_printer_close(struct count_printer *printer)
{
    output_file_close(&printer->file);
    prometheus_free(&printer->exporter);
    free(printer->path);
}
