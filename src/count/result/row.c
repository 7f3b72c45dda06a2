#include "count/result/row.h"

#include <string.h>

static double bound_of(const struct row *row, uint64_t whole, double real)
{
    if (row->count.status != TLY_ESTIMATED)
        return row_value(row);
    return row->is_real ? real : (double)whole * row->count.scale;
}

double row_low(const struct row *row)
{
    return bound_of(row, row->count.low, row->real_low);
}

double row_high(const struct row *row)
{
    return bound_of(row, row->count.high, row->real_high);
}

const char *row_missed_work(const struct row *row)
{
    return status_has_value(row->count.status) ? strstr(row->count.reason ?: "", PARTIAL_REASON)
                                               : NULL;
}

const char *reason_join(struct intern *strings, const char *first, const char *second)
{
    return first && second ? intern_format(strings, "%s; %s", first, second) ?: second : second ?: first;
}

bool row_keep_strings(struct row *row, struct intern *strings)
{
    const char **texts[] = {&row->count.event,   &row->count.unit,   &row->count.reason,
                            &row->split.command, &row->split.region, &row->split.cgroup,
                            &row->model};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = intern_string(strings, *texts[i])))
            return false;
    return true;
}

struct row_key {
    intptr_t words[6];
};

static struct row_key key_of(const struct row *row, intptr_t repeat)
{
    const struct split *split = &row->split;
    return (struct row_key){{(intptr_t)row->count.event, (intptr_t)split->region,
                             (intptr_t)split->cgroup, split->kind, split->cpu, repeat}};
}

ssize_t row_number(struct intern *keys, const struct row *row, intptr_t repeat)
{
    struct row_key key = key_of(row, repeat);
    return intern_bytes(keys, &key, sizeof key);
}

ssize_t row_find(const struct intern *keys, const struct row *row, intptr_t repeat)
{
    struct row_key key = key_of(row, repeat);
    return intern_find(keys, &key, sizeof key);
}

double row_calls(const struct row *row)
{
    const struct spread *spread = &row->spread;
    if (spread->is_of_mean || spread->is_over_ranks)
        return row->calls;
    return row->split.region ? (double)spread->n : 0;
}

double row_imbalance(const struct row *row)
{
    const struct spread *spread = &row->spread;
    if (!spread->is_over_ranks || !status_has_value(row->count.status) || spread->mean <= 0)
        return 0;
    return spread->max / spread->mean;
}

size_t rows_of_part(const row_list *rows, size_t first)
{
    const struct split *a = &rows->items[first].split;
    size_t end = first + 1;
    for (; end < rows->count; end++) {
        const struct split *b = &rows->items[end].split;
        if (a->kind != b->kind || a->pid != b->pid || a->tid != b->tid || a->cpu != b->cpu ||
            strcmp(a->region ?: "", b->region ?: "") != 0 ||
            strcmp(a->cgroup ?: "", b->cgroup ?: "") != 0)
            break;
    }
    return end - first;
}
