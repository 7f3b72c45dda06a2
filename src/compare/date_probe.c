#include "compare/date_probe.h"

#include "base/scope.h"
#include "os/clock.h"

#include <math.h>

/* Printing a date changes a count by less, and is no reason to give a program a false one. */
#define SMALLEST_DISTANCE 0.0001
/* The share of a distance that may remain at the same date. Noise must not pass by chance. */
#define REMAINDER_BETWEEN_RUNS 0.05
/* Other surroundings leave more, and the comparison that follows allows for them. */
#define REMAINDER_FROM_BASELINE 0.5

enum {
    LONGEST_LEAD = 2 /* in seconds */
};

struct past_run {
    const struct candidate *candidate;
    size_t age; /* 0 for its last */
};

uint32_t date_probe_next_date(struct candidate *candidate)
{
    uint32_t real = (uint32_t)clock_next_second(), next = candidate->last_date + 1;
    return candidate->last_date = next > real && next <= real + LONGEST_LEAD ? next : real;
}

static double value_of(const struct series *series, size_t age)
{
    return series && !series->missing && age < series->values.count
               ? series->values.items[series->values.count - 1 - age]
               : NAN;
}

static double distance_in(const series_list *a, size_t age_a, const series_list *b, size_t age_b)
{
    double x = value_of(a->items, age_a);
    double y = value_of(a->count ? series_find(b, a->items->event) : NULL, age_b);
    return fabs(x - y) / fmax(x, y);
}

/* The largest share by which the first event differs, in the whole command or in a benchmark. */
static double distance(struct past_run a, struct past_run b)
{
    double largest = distance_in(&a.candidate->series, a.age, &b.candidate->series, b.age);
    ARRAY_EACH (one, &a.candidate->benchmarks.list) {
        const struct benchmark *other =
            benchmarks_find(&b.candidate->benchmarks, one->name, one->iterations);
        if (other)
            largest = fmax(largest, distance_in(&one->series, a.age, &other->series, b.age));
    }
    return largest;
}

static bool may_follow_date(const struct comparison *comparison,
                            const struct comparison_options *options,
                            const struct candidate *candidate)
{
    return candidate->variation_sources & VARIES_BY_DATE && !comparison->was_interrupted &&
           !comparison->fixed_date && !(options->request.exact.pinned.named & PIN_DATE);
}

/* `probe` must be zeroed. Returns 0 if the run failed at that date, and else 1. */
static int run_at(struct comparison *comparison, const struct comparison_options *options,
                  struct candidate *owner, uint32_t date, struct candidate *probe, tly_error *error)
{
    struct measure_request request = options->request;
    request.ignores_failure = true;
    pins_fix_date(&request.exact.pinned.pins, date);
    TRY(comparison_run_once(comparison, owner, probe, &request, RUN_MEASURED, error));
    return !probe->failed_runs || owner->failed_runs;
}

/* Returns 1 if another run at the date of that one comes within that distance of it. */
static int reproduces(struct comparison *comparison, const struct comparison_options *options,
                      struct candidate *owner, size_t age, double within, tly_error *error)
{
    AUTO(candidate_free) struct candidate probe = {0};
    int has_run =
        run_at(comparison, options, owner, (uint32_t)value_of(&owner->dates, age), &probe, error);
    TRY(has_run);
    return has_run && distance((struct past_run){&probe}, (struct past_run){owner, age}) <= within;
}

int date_probe_runs(struct comparison *comparison, const struct comparison_options *options,
                    tly_error *error)
{
    ARRAY_EACH (candidate, &comparison->candidates) {
        if (!may_follow_date(comparison, options, candidate) || candidate->was_date_probed)
            continue;
        double apart = distance((struct past_run){candidate, 0}, (struct past_run){candidate, 1});
        int follows = candidate->was_date_probed = apart > SMALLEST_DISTANCE;
        for (size_t age = 2; follows > 0 && age--;)
            follows = reproduces(comparison, options, candidate, age,
                                 REMAINDER_BETWEEN_RUNS * apart, error);
        TRY(follows);
        uint32_t saved_date =
            comparison->rules.is_paired ? 0 : comparison->candidates.items->last_date;
        comparison->fixed_date = follows ? saved_date ?: candidate->last_date : 0;
    }
    return 0;
}

/* Of the whole command or the benchmark that the result is about. */
static double distance_from_baseline(const struct result *result, const struct candidate *saved,
                                     const struct candidate *run)
{
    if (!result->benchmark)
        return distance_in(&saved->series, 0, &run->series, 0);
    const struct benchmark *then = result->sides[BEFORE];
    const struct benchmark *now = benchmarks_find(&run->benchmarks, then->name, then->iterations);
    return now ? distance_in(&then->series, 0, &now->series, 0) : NAN;
}

/* Each failure is looked at by itself, since other benchmarks may really have changed. */
int date_probe_baseline(struct comparison *comparison, const struct comparison_options *options,
                        size_t place, tly_error *error)
{
    struct candidate *saved = comparison->candidates.items, *later = &saved[place];
    const result_list *results = &comparison->results.items[place];
    bool fails = false;
    ARRAY_EACH (result, results)
        fails |= result_fails(result);
    if (!fails || comparison->rules.is_paired || !saved->last_date ||
        !may_follow_date(comparison, options, later))
        return 0;
    AUTO(candidate_free) struct candidate probe = {0};
    int has_run = run_at(comparison, options, later, saved->last_date, &probe, error);
    TRY(has_run);
    ARRAY_EACH (result, results)
        if (has_run && result_fails(result) &&
            distance_from_baseline(result, saved, &probe) <
                REMAINDER_FROM_BASELINE * distance_from_baseline(result, saved, later))
            comparison->fixed_date = saved->last_date;
    return 0;
}
