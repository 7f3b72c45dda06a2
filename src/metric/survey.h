/* Lists every metric, and whether this machine can compute it. */
#pragma once

#include "catalog/catalog.h"

struct metric_survey {
    /* Spares the work of trying a metric that is not wanted. */
    bool (*wants)(const struct metric_definition *metric, void *context);
    /* `name` is as a row would have it. `why->code` is 0 if the metric is available. */
    void (*visit)(const struct metric_definition *metric, const char *name, const tly_error *why,
                  void *context);
    void *context;
};

int metrics_survey(struct catalog *catalog, const struct metric_survey *survey, tly_error *error);
