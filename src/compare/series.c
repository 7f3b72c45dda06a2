#include "compare/series.h"

#include "base/scope.h"
#include "compare/shift.h"
#include "count/result/moments.h"
#include "count/result/row.h"

#include <math.h>
#include <string.h>

struct series *series_find(const series_list *list, const char *event)
{
    ARRAY_EACH (series, list)
        if (!strcasecmp(series->event, event))
            return series;
    return NULL;
}

struct series *series_add_like(series_list *list, const struct series *model)
{
    struct series empty = *model;
    memset(&empty.values, 0, sizeof empty.values);
    memset(&empty.inside, 0, sizeof empty.inside);
    return ARRAY_PUSH(list, empty) ? ARRAY_LAST(list) : NULL;
}

void series_list_free(series_list *list)
{
    ARRAY_EACH (series, list) {
        array_free(&series->values);
        array_free(&series->inside);
    }
    array_free(list);
}

bool series_repeats_exactly(const struct series *series)
{
    ARRAY_EACH (value, &series->values)
        if (*value != series->values.items[0])
            return false;
    return source_is_engine(series->source) && series->values.count + series->stands_alone > 1;
}

bool series_varies(const struct series *series)
{
    return source_is_engine(series->source) && !series->missing && series->values.count > 1 &&
           !series_repeats_exactly(series);
}

bool series_is_steady(const struct series *series)
{
    struct summary of = series_summary(series);
    return source_is_engine(series->source) && series->values.count + series->stands_alone > 1 &&
           of.max <= of.min * (1 + STEADY_SHARE);
}

static double median_of_copy(const value_list *values)
{
    size_t size = values->count * sizeof(double);
    AUTO_FREE double *copy = size ? malloc(size) : NULL;
    return copy ? median_of(memcpy(copy, values->items, size), values->count) : NAN;
}

double series_median(const struct series *series)
{
    return median_of_copy(&series->values);
}

double series_median_inside(const struct series *series)
{
    return median_of_copy(&series->inside);
}

double series_list_median(const series_list *list, const char *event)
{
    const struct series *series = series_find(list, event);
    return series && !series->missing ? series_median(series) : NAN;
}

static void keep_values(value_list *values, size_t first, size_t count)
{
    values->count = MIN(count, values->count - MIN(first, values->count));
    if (values->count && first)
        memmove(values->items, values->items + first, values->count * sizeof *values->items);
}

void series_keep_runs(struct series *series, size_t first, size_t count)
{
    keep_values(&series->values, first, count);
    keep_values(&series->inside, first, count);
}

struct summary series_summary(const struct series *series)
{
    if (series->missing)
        return (struct summary){NAN, NAN, NAN, NAN, NAN};
    struct moments moments = {0};
    ARRAY_EACH (value, &series->values)
        moments_add(&moments, *value);
    double stddev = moments.n > 1 ? moments_spread(&moments, false).stddev : NAN;
    return (struct summary){series_median(series), moments.mean, stddev, moments.min, moments.max};
}
