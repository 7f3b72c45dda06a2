/* A running mean and spread, by Welford's method. A zeroed one is empty. */
#pragma once

#include "count/result/row.h"

struct moments {
    uint64_t n;
    double mean, squares, min, max;
};

static inline void moments_add(struct moments *moments, double value)
{
    moments->min = moments->n ? MIN(moments->min, value) : value;
    moments->max = moments->n ? MAX(moments->max, value) : value;
    double from_old_mean = value - moments->mean;
    moments->mean += from_old_mean / (double)++moments->n;
    moments->squares += from_old_mean * (value - moments->mean);
}

static inline struct spread moments_spread(const struct moments *moments, bool is_of_mean)
{
    double variance = moments->n > 1 ? moments->squares / (double)(moments->n - 1) : 0;
    return (struct spread){moments->n, moments->min,         moments->max, __builtin_sqrt(variance),
                           is_of_mean, .mean = moments->mean};
}
