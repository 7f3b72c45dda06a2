/* One event's value in each run. */
#pragma once

#include "base/array.h"

#include <tallyho/types.h>

#define STEADY_SHARE 0.0005

typedef ARRAY(double) value_list;

struct series {
    const char *event, *unit;
    tly_source source;
    bool is_user_only, is_profiled;
    bool is_detail;      /* it is counted only to explain a change, or to catch one in `rep` */
    bool stands_alone;   /* its one value is taken to repeat, as the baseline's did */
    const char *missing; /* why some run had no value, or NULL */
    const char *partial; /* what work some run's value missed, or NULL */
    value_list values;
    value_list inside; /* of a command with benchmarks: the part of each value that was theirs */
};

typedef ARRAY(struct series) series_list;

struct series *series_find(const series_list *list, const char *event);
/* Appends a series that is described as `model` is, and has no values. NULL if memory ran out. */
struct series *series_add_like(series_list *list, const struct series *model);
void series_list_free(series_list *list);

/* Whether it is an exact count, and was the same in two or more runs. */
bool series_repeats_exactly(const struct series *series);
/* The same, but the runs may differ by STEADY_SHARE. */
bool series_is_steady(const struct series *series);
/* Whether it is an exact count, and was not the same in every run. */
bool series_varies(const struct series *series);
/* These three give NaN if there are no values, or memory ran out. */
double series_median(const struct series *series);
double series_median_inside(const struct series *series);
double series_list_median(const series_list *list, const char *event);
/* Keeps the `count` runs from `first` on. */
void series_keep_runs(struct series *series, size_t first, size_t count);

/* All are NaN if some run had no value, and so is the `stddev` of one run. */
struct summary {
    double median, mean, stddev, min, max;
};

struct summary series_summary(const struct series *series);
