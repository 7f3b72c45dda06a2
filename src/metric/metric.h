/* Metrics: formulas over counts. metrics_plan adds the events that they need to a list, and
 * metrics_add_rows computes them from that list's rows. */
#pragma once

#include "count/result/row.h"
#include "metric/bind.h"

#define PAST_THRESHOLD "Past its threshold."

struct metric {
    const char *name;
    const char *unit;
    double scale;
    const char *remark; /* see topdown_remark */
    struct bound_metric bound;
    struct bound_metric threshold;     /* with no steps if it has none */
    const char *remark_past_threshold; /* both of those */
    const char *absence;               /* why this machine can't have it; it then has no steps */
    bool is_split;                     /* its events need more counters than are free */
};

/* A zeroed one has none. */
struct metrics {
    ARRAY(struct metric) list;
    struct intern storage;
};

struct metrics_request {
    /* Each is a comma-separated list of metrics, groups of them, formulas and NAME=FORMULA. */
    const char *const *texts;
    size_t text_count;
    struct catalog *catalog;
    bool is_system_wide, skips_thresholds;
    bool simulates; /* so the formulas are those of a model, and there are no counters to share */
};

/* Call metrics_free whatever it returns. */
int metrics_plan(struct metrics *metrics, const struct metrics_request *request,
                 struct event_list *events, tly_error *error);

/* Adds the metrics' rows after the events' rows of each part of the target. `rows` holds one
 * reading, in the aggregator's order. */
int metrics_add_rows(const struct metrics *metrics, row_list *rows, tly_error *error);
void metrics_free(struct metrics *metrics);
