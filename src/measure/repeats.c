#include "measure/repeats.h"

#include <inttypes.h>
#include <math.h>

static struct repeated_row *find_or_add(struct repeats *repeats, struct row row)
{
    if (!row_keep_strings(&row, &repeats->strings))
        return NULL;
    row.split.command = NULL;
    for (intptr_t repeat = 0;; repeat++) {
        ssize_t index = row_number(&repeats->keys, &row, repeat);
        if (index < 0)
            return NULL;
        if ((size_t)index == repeats->rows.count &&
            !ARRAY_PUSH(&repeats->rows, (struct repeated_row){row}))
            return NULL;
        if (repeats->rows.items[index].last_run != repeats->runs)
            return &repeats->rows.items[index];
    }
}

int repeats_add(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    struct repeats *repeats = context;
    repeats->elapsed_ns += elapsed_ns;
    repeats->runs++;
    ARRAY_EACH (row, rows) {
        struct repeated_row *sum = find_or_add(repeats, *row);
        if (!sum)
            return FAIL_MEMORY(error);
        sum->last_run = repeats->runs;
        tly_count *count = &sum->row.count;
        if (status_worse(count->status, row->count.status) != count->status ||
            (status_has_value(count->status) && row_missed_work(row))) {
            count->status = status_worse(count->status, row->count.status);
            count->reason = row->count.reason;
            if (!row_keep_strings(&sum->row, &repeats->strings))
                return FAIL_MEMORY(error);
        }
        moments_add(&sum->moments, row_value(row));
        sum->low += row_low(row);
        sum->high += row_high(row);
        sum->raw += (double)row->count.raw;
        sum->calls += row_calls(row);
        sum->coverage += row->count.coverage;
        sum->running_ns += (double)row->running_ns;
    }
    return 0;
}

static struct row summary_of(struct repeats *repeats, const struct repeated_row *sum)
{
    struct row row = sum->row;
    double runs = (double)sum->moments.n;
    row.is_real = true;
    row.real = sum->moments.mean;
    row.real_low = sum->low / runs;
    row.real_high = sum->high / runs;
    row.count.raw = (uint64_t)round(sum->raw / runs);
    row.count.coverage = sum->coverage / runs;
    row.running_ns = (uint64_t)(sum->running_ns / runs);
    row.calls = sum->calls / runs;
    row.spread = moments_spread(&sum->moments, true);
    if (sum->moments.n == repeats->runs || !status_has_value(row.count.status))
        return row;
    const char *caveat = intern_format(
        &repeats->strings,
        "'%s' was in only %" PRIu64 " of the %" PRIu64 " runs, and its mean is of those",
        row.split.region ?: row.count.event, sum->moments.n, repeats->runs);
    row.count.reason = reason_join(&repeats->strings, caveat, row.count.reason);
    return row;
}

int repeats_summarise(struct repeats *repeats, row_list *rows, tly_error *error)
{
    /* The totals come last, even if some part first appeared in a later run. */
    for (int is_total = 0; is_total < 2; is_total++)
        ARRAY_EACH (sum, &repeats->rows)
            if ((sum->row.split.kind == SPLIT_NONE) == is_total &&
                !ARRAY_PUSH(rows, summary_of(repeats, sum)))
                return FAIL_MEMORY(error);
    return 0;
}

void repeats_free(struct repeats *repeats)
{
    array_free(&repeats->rows);
    intern_free(&repeats->keys);
    intern_free(&repeats->strings);
}
