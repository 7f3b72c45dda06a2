/* Prints rows of counts in the format that the user chose. */
#pragma once

#include "cli/command.h"
#include "measure/measure.h"
#include "os/file/output_file.h"
#include "render/counts/counts.h"
#include "render/counts/prometheus.h"

struct format_settings {
    bool json, csv, appends;
    const char *separator, *path, *prometheus;
};

/* --json, --csv, -x, -o, --append and --prometheus, over a struct format_settings. */
extern const struct command_option format_options[];

struct count_printer {
    const struct format_settings *format;
    const struct measure_request *request;

    bool hides_missing; /* the user named no events, so those that are missing need no row */
    bool expects_intervals;
    uint64_t runs; /* that the totals are the mean of, or 0 */
    struct output_file file;
    char *path;
    struct prometheus exporter;
    bool has_begun, has_intervals;
};

/* Set the fields before `file` first. Call count_printer_close whatever it returns. */
int count_printer_open(struct count_printer *printer, tly_error *error);
measure_receiver count_printer_interval, count_printer_totals;
void count_printer_close(struct count_printer *printer);
