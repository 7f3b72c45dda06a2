/* Computing metrics from one reading's rows. */
#include "base/scope.h"
#include "metric/metric.h"
#include "metric/quantity.h"

#include <math.h>

/* The rows of one part of the target, and the total's. */
struct inputs {
    const struct row *part, *total;
    size_t part_size, total_size;
};

static const struct row *find_row(const struct row *rows, size_t count, size_t event)
{
    if (event < count && rows[event].event == event)
        return &rows[event];
    for (size_t i = 0; i < count; i++)
        if (rows[i].event == event)
            return &rows[i];
    return NULL;
}

static const struct row *input_row(const struct inputs *inputs, size_t event)
{
    const struct row *own = find_row(inputs->part, inputs->part_size, event);
    const struct row *total = find_row(inputs->total, inputs->total_size, event);
    /* Every part shares the elapsed time, except a region, which has its own. */
    bool is_shared = total && total->meaning == EVENT_ELAPSED_TIME && !inputs->part->split.region;
    return own ?: is_shared ? total : NULL;
}

static void note_input(struct row *row, const struct row *input)
{
    bool is_settled =
        row->count.source == TLY_SOURCE_HARDWARE || row->count.source == TLY_SOURCE_SIMULATED;
    if (input->count.source == TLY_SOURCE_SIMULATED ||
        (!is_settled && input->meaning != EVENT_ELAPSED_TIME))
        row->count.source = input->count.source;
    if (input->running_ns)
        row->running_ns = MIN(row->running_ns ?: UINT64_MAX, input->running_ns);
}

static void fill_row(struct row *row, const struct metric *metric, const struct quantity *result)
{
    row->count.status = result->status;
    row->count.reason = result->reason;
    row->is_user_only = result->is_user_only;
    if (!status_has_value(result->status))
        return;
    row->real = result->value * metric->scale + 0.0; /* which turns -0 into 0 */
    row->count.coverage = result->coverage;
    if (result->status != TLY_ESTIMATED)
        return;
    if (metric->is_split)
        row->count.reason = "its events need more counters than are free, so they were multiplexed";
    row->real_low = result->low * metric->scale;
    row->real_high = result->high * metric->scale;
    if (!isfinite(row->real_high - row->real_low)) {
        row->count.status = TLY_NOT_COUNTED;
        row->count.reason =
            "its events were multiplexed, and within their intervals its formula could "
            "give anything; count for longer, or with --rerun";
    }
}

/* False if an input is not counted for this part, as an uncore event is not for a thread. */
static bool evaluate(const struct bound_metric *bound, bool is_one_group,
                     const struct inputs *inputs, struct quantity *results)
{
    for (size_t i = 0; i < bound->steps.count; i++) {
        const struct step *step = &bound->steps.items[i];
        if (step->operation != OPERATION_NAME)
            results[i] = quantity_of_step(step, results);
        else if (input_row(inputs, step->event))
            results[i] = quantity_of_row(input_row(inputs, step->event), is_one_group);
        else
            return false;
    }
    return true;
}

static bool is_past_threshold(const struct metric *metric, const struct inputs *inputs,
                              struct quantity *results)
{
    const struct quantity *result = &results[metric->threshold.result];
    return metric->threshold.steps.count && evaluate(&metric->threshold, false, inputs, results) &&
           status_has_value(result->status) && result->value != 0;
}

/* False if the part has no such row. */
static bool compute_row(const struct metric *metric, const struct inputs *inputs,
                        struct quantity *results, struct row *row)
{
    *row = (struct row){.count = {.event = metric->name, .unit = metric->unit, .scale = 1},
                        .is_metric = true,
                        .is_real = true,
                        .time_ns = inputs->part->time_ns,
                        .split = inputs->part->split};
    if (metric->absence) {
        fill_row(row, metric, &(struct quantity){TLY_UNSUPPORTED, metric->absence});
        return inputs->part == inputs->total;
    }
    if (!evaluate(&metric->bound, !metric->is_split, inputs, results))
        return false;
    row->count.source = TLY_SOURCE_SOFTWARE;
    bool uses_cpu_time = false;
    ARRAY_EACH (step, &metric->bound.steps) {
        if (step->operation != OPERATION_NAME)
            continue;
        const struct row *input = input_row(inputs, step->event);
        note_input(row, input);
        uses_cpu_time |= meaning_is_cpu_time(input->meaning);
    }
    struct quantity result = results[metric->bound.result];
    /* The clocks always include kernel mode, so a user-mode count can't be set against one. */
    if (uses_cpu_time && result.is_user_only && status_has_value(result.status))
        result.status = TLY_DENIED;
    else if (uses_cpu_time && row->count.source == TLY_SOURCE_SIMULATED)
        result = (struct quantity){
            TLY_NOT_COUNTED,
            "it would set a simulated count against the time that simulating it took"};
    fill_row(row, metric, &result);
    if (status_has_value(row->count.status) && is_past_threshold(metric, inputs, results))
        row->remark = PAST_THRESHOLD;
    return true;
}

/* The largest top-down share gets its remark, if there are enough to compare. */
static int add_part(const struct metrics *metrics, const struct inputs *inputs,
                    struct quantity *results, row_list *rows)
{
    enum {
        FIRST_LEVEL_SHARES = 4
    };
    for (size_t i = 0; i < inputs->part_size; i++)
        if (!ARRAY_PUSH(rows, inputs->part[i]))
            return -ENOMEM;
    size_t largest = 0;
    const char *remark = NULL;
    int shares = 0;
    ARRAY_EACH (metric, &metrics->list) {
        struct row row;
        if (!compute_row(metric, inputs, results, &row))
            continue;
        if (!ARRAY_PUSH(rows, row))
            return -ENOMEM;
        if (!metric->remark || !status_has_value(row.count.status))
            continue;
        if (!shares++ || row.real > rows->items[largest].real) {
            largest = rows->count - 1;
            remark = row.remark ? metric->remark_past_threshold : metric->remark;
        }
    }
    if (shares >= FIRST_LEVEL_SHARES)
        rows->items[largest].remark = remark;
    return 0;
}

int metrics_add_rows(const struct metrics *metrics, row_list *rows, tly_error *error)
{
    if (!metrics->list.count || !rows->count)
        return 0;
    size_t most_steps = 1;
    ARRAY_EACH (metric, &metrics->list)
        most_steps = MAX(most_steps, MAX(metric->bound.steps.count, metric->threshold.steps.count));
    AUTO_FREE struct quantity *results = calloc(most_steps, sizeof *results);
    if (!results)
        return FAIL_MEMORY(error);

    struct inputs inputs = {0};
    ARRAY_EACH (row, rows) {
        if (row->split.kind == SPLIT_NONE) {
            inputs.total = inputs.total ?: row;
            inputs.total_size = row + 1 - inputs.total;
        }
    }
    AUTO(array_free) row_list all = {0};
    for (size_t first = 0; first < rows->count; first += inputs.part_size) {
        inputs.part = &rows->items[first];
        inputs.part_size = rows_of_part(rows, first);
        if (add_part(metrics, &inputs, results, &all) < 0)
            return FAIL_MEMORY(error);
    }
    *rows = EXCHANGE(all, *rows);
    return 0;
}
