/* Loading recordings and writing one view of them, for report, annotate and diff. */
#pragma once

#include "cli/reading.h"
#include "render/report/report.h"

#define DIFF_FORMATS "text|json|folded|html|svg"
#define REPORT_FORMATS DIFF_FORMATS "|pprof|callgrind"

enum report_format {
    FORMAT_UNCHOSEN,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_HTML,
    FORMAT_SVG,
    FORMAT_PPROF,
    FORMAT_CALLGRIND
};

struct reporting {
    text_list inputs, baselines;
    const char *output, *event, *callers, *callees;
    const char *annotated; /* "" is the hottest function */
    enum report_format format;
    enum report_view sort;
    struct group_keys keys;
    bool tree, inverted, all, periods, shows_samples, holds_source, has_full_names;
    uint64_t limit;
    double least_percent;
    struct reading_settings reading;
};

/* Over a struct reporting. */
extern const struct command_option report_output_options[], diff_output_options[],
    report_filter_options[];

/* With no inputs it reads perf.data. */
int reporting_run(struct reporting *settings, tly_error *error);
void reporting_free(struct reporting **settings);
