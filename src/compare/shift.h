/* Estimates the shift between two sets of measurements, assuming nothing about their distribution.
 * It gives the Hodges-Lehmann estimate, with the confidence interval of the matching rank test. */
#pragma once

#include <stddef.h>

/* The bounds are infinite while there are too few values for the risk. */
struct shift {
    double estimate, low, high;
};

/* `risk` is the chance that the interval misses. These sort the values in place. */
struct shift shift_of_pairs(double *differences, size_t count, double risk);
struct shift shift_between(double *from, size_t from_count, double *to, size_t to_count,
                           double risk);

/* Sorts the values in place. */
double median_of(double *values, size_t count);
