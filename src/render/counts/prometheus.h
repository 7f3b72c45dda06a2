/* Counts as a text file for Prometheus's node exporter. A zeroed one, given its path, is ready. */
#pragma once

#include "count/result/row.h"

struct prometheus_series {
    struct row last;
    double sum;
    uint64_t unmeasured_ns; /* of the intervals that had no value */
    bool has_sum;
};

struct prometheus {
    const char *path;
    const char *cgroup; /* labels the rows that name none; may be NULL */
    ARRAY(struct prometheus_series) series;
    struct intern keys, strings;
};

/* Adds an interval's rows and replaces the file. The counters are sums of intervals, so unlike an
 * estimate of the total they never fall. */
int prometheus_update(struct prometheus *exporter, const row_list *rows, tly_error *error);
void prometheus_free(struct prometheus *exporter);
