#include "compare/shift.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* All sums x[i] + y[j] of two sorted lists, or those with i <= j. They are never stored. */
struct sums {
    const double *x, *y;
    size_t x_count, y_count;
    bool is_triangle;
};

/* Also gives the largest of them. */
static double count_up_to(const struct sums *sums, double limit, double *largest)
{
    double count = 0;
    *largest = -INFINITY;
    for (size_t i = 0, end = sums->y_count; i < sums->x_count; i++) {
        size_t first = sums->is_triangle ? i : 0;
        while (end > first && sums->x[i] + sums->y[end - 1] > limit)
            end--;
        if (end <= first)
            break;
        count += (double)(end - first);
        *largest = fmax(*largest, sums->x[i] + sums->y[end - 1]);
    }
    return count;
}

/* Places count from 1. */
static double sum_at(const struct sums *sums, double place)
{
    double below = sums->x[0] + sums->y[0] - 1;
    double found = sums->x[sums->x_count - 1] + sums->y[sums->y_count - 1];
    for (int i = 0; i < 80; i++) {
        double middle = (below + found) / 2, largest;
        if (count_up_to(sums, middle, &largest) >= place)
            found = largest;
        else
            below = middle;
    }
    return found;
}

static double normal_quantile(double risk)
{
    double low = 0, high = 10;
    for (int i = 0; i < 40; i++)
        *(erfc((low + high) / 2 / M_SQRT2) > risk ? &low : &high) = (low + high) / 2;
    return high;
}

/* A rank statistic has lighter tails than the normal curve, so this errs on the wide side. */
static struct shift shift_of_sums(const struct sums *sums, double count, double variance,
                                  double risk, double scale)
{
    double place = floor(count / 2 - normal_quantile(risk) * sqrt(variance) + 0.5);
    double middle = (count + 1) / 2;
    return (struct shift){
        scale * (sum_at(sums, floor(middle)) + sum_at(sums, ceil(middle))) / 2,
        place < 1 ? -INFINITY : scale * sum_at(sums, place),
        place < 1 ? INFINITY : scale * sum_at(sums, count + 1 - place),
    };
}

struct shift shift_of_pairs(double *differences, size_t count, double risk)
{
    qsort(differences, count, sizeof *differences, by_value);
    struct sums sums = {differences, differences, count, count, true};
    double n = (double)count;
    return shift_of_sums(&sums, n * (n + 1) / 2, n * (n + 1) * (2 * n + 1) / 24, risk, 0.5);
}

struct shift shift_between(double *from, size_t from_count, double *to, size_t to_count,
                           double risk)
{
    for (size_t i = 0; i < from_count; i++)
        from[i] = -from[i];
    qsort(from, from_count, sizeof *from, by_value);
    qsort(to, to_count, sizeof *to, by_value);
    struct sums sums = {from, to, from_count, to_count, false};
    double n = (double)from_count, m = (double)to_count;
    return shift_of_sums(&sums, n * m, n * m * (n + m + 1) / 12, risk, 1);
}
