#include "compare/merged_metrics.h"

#include "compare/saved_lines.h"

#include <math.h>

#define ROUNDING 1e-6

/* The total's rows, or a region's. */
struct part {
    struct merge *merge;
    const struct merged_row *metric;
};

static const struct merged_row *find_input(const struct part *part, const char *event,
                                           size_t repeat)
{
    const struct merged_row *input =
        merge_find_row(part->merge, event, &part->metric->row.split, repeat);
    /* A metric may have the name of the event that it counts, and then comes after it. */
    return input && !input->row.is_metric ? input : NULL;
}

static bool find_in_last_file(const char *event, size_t repeat, struct row *row, void *context)
{
    const struct part *part = context;
    const struct merged_row *input = find_input(part, event, repeat);
    if (!input || input->latest.file != part->merge->files)
        return false;
    *row = (struct row){.count.status = TLY_COUNTED, .is_real = true, .real = input->latest.value};
    return !isnan(row->real);
}

static bool find_merged(const char *event, size_t repeat, struct row *row, void *context)
{
    const struct part *part = context;
    const struct merged_row *input = find_input(part, event, repeat);
    if (input)
        *row = input->row;
    return input && input->files == part->metric->files;
}

static int find_formula(struct merge *merge, struct merged_row *metric, struct json_object *header,
                        struct json_object *saved)
{
    struct merged_formula *formula = &metric->formula;
    TRY(saved_formula_read(&formula->steps, saved, &merge->strings));
    if (formula->steps.count) {
        formula->saved = json_object_get(saved);
        return 0;
    }
    const char *cpu = saved_text(json_object_object_get(header, "machine"), "cpu");
    return saved_formula_of_name(&formula->steps, metric->row.count.event, cpu ?: "",
                                 &merge->events, &merge->strings);
}

static int check_metric(struct merge *merge, struct merged_row *metric, struct json_object *header)
{
    struct merged_formula *formula = &metric->formula;
    struct json_object *saved =
        json_object_object_get(json_object_object_get(header, "formulas"), metric->row.count.event);
    if (metric->files == 1)
        TRY(find_formula(merge, metric, header, saved));
    if (formula->saved && json_object_equal(formula->saved, saved)) {
        formula->is_confirmed = true;
        return 0;
    }
    const struct latest_row *own = &metric->latest;
    if (!formula->steps.count || isnan(own->value))
        return 0;
    struct quantity again;
    TRY(saved_formula_compute(&formula->steps, find_in_last_file, &(struct part){merge, metric},
                              &again));
    double slack = ROUNDING * fabs(own->value);
    if (status_has_value(again.status) && again.value >= own->low - slack &&
        again.value <= own->high + slack)
        formula->is_confirmed = true;
    else
        formula->is_refuted = true;
    return 0;
}

int merged_metrics_check_file(struct merge *merge, struct json_object *header)
{
    ARRAY_EACH (place, &merge->latest_rows) {
        struct merged_row *row = &merge->rows.items[*place];
        if (row->row.is_metric && !row->row.split.region)
            TRY(check_metric(merge, row, header));
    }
    return 0;
}

/* A region has the formula of the total's row of that name. */
static const struct merged_formula *formula_of(struct merge *merge, const struct merged_row *metric)
{
    const struct merged_row *total;
    size_t repeat = 0;
    do
        total = merge_find_row(merge, metric->row.count.event, &SPLIT_OF(SPLIT_NONE), repeat++);
    while (total && !total->row.is_metric);
    return total && total->formula.is_confirmed && !total->formula.is_refuted ? &total->formula
                                                                              : NULL;
}

static int give_up(struct merge *merge, struct row *row)
{
    row->count.status = TLY_NOT_COUNTED;
    row->count.reason = intern_format(
        &merge->strings,
        "the files do not all record the same formula for it, so it cannot be worked out from the "
        "merged counts; their own values range from %.6g to %.6g, with a mean of %.6g",
        row->spread.min, row->spread.max, row->spread.mean);
    return row->count.reason ? 0 : -ENOMEM;
}

static int compute_metric(struct merge *merge, struct merged_row *metric)
{
    struct row *row = &metric->row;
    /* A rank's metric is not counted if it divided by 0, which the sums need not do. */
    if (metric->files == 1 || status_worse(row->count.status, TLY_NOT_COUNTED) != TLY_NOT_COUNTED)
        return 0;
    const struct merged_formula *formula = formula_of(merge, metric);
    if (!formula)
        return status_has_value(row->count.status) ? give_up(merge, row) : 0;
    struct quantity result;
    TRY(saved_formula_compute(&formula->steps, find_merged, &(struct part){merge, metric},
                              &result));
    row->count.status = result.status;
    row->count.reason = result.reason;
    row->count.coverage = result.coverage;
    row->real = result.value + 0.0; /* which turns -0 into 0 */
    row->real_low = result.low;
    row->real_high = result.high;
    if (result.status == TLY_ESTIMATED && !isfinite(result.high - result.low)) {
        row->count.status = TLY_NOT_COUNTED;
        row->count.reason = "within the intervals of its events, its formula could give anything";
    }
    return 0;
}

int merged_metrics_compute(struct merge *merge)
{
    ARRAY_EACH (row, &merge->rows)
        TRY(row->row.is_metric ? compute_metric(merge, row) : 0);
    return 0;
}
