#include "measure/reruns.h"

#include "base/scope.h"

#include <string.h>

int reruns_add(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    struct reruns *reruns = context;
    bool is_first = !reruns->rows.count;
    if (!is_first && rows->count != reruns->rows.count)
        return FAIL(error, EINVAL, "the runs have different rows, so they cannot be put together");
    if (!ARRAY_RESERVE(&reruns->rows, rows->count))
        return FAIL_MEMORY(error);
    reruns->rows.count = rows->count;
    reruns->elapsed_ns = is_first ? elapsed_ns : reruns->elapsed_ns;
    for (size_t i = 0; i < rows->count; i++) {
        struct row *kept = &reruns->rows.items[i];
        tly_status status = rows->items[i].count.status;
        if (!is_first && strcmp(kept->split.region ?: "", rows->items[i].split.region ?: "") != 0)
            return FAIL(error, EINVAL,
                        "the runs have different regions, so they cannot be put together");
        /* A set that is not counted in this run has nothing to say. */
        if (!is_first &&
            (status == TLY_NOT_COUNTED || (kept->count.status != TLY_NOT_COUNTED &&
                                           status_worse(kept->count.status, status) == status)))
            continue;
        *kept = rows->items[i];
        if (!row_keep_strings(kept, &reruns->strings))
            return FAIL_MEMORY(error);
    }
    return 0;
}

int reruns_complete_metrics(struct reruns *reruns, const struct metrics *metrics, tly_error *error)
{
    AUTO(array_free) row_list anew = {0};
    ARRAY_EACH (row, &reruns->rows)
        if (!row->is_metric && !ARRAY_PUSH(&anew, *row))
            return FAIL_MEMORY(error);
    TRY(metrics_add_rows(metrics, &anew, error));
    for (size_t i = 0; i < MIN(anew.count, reruns->rows.count); i++) {
        struct row *kept = &reruns->rows.items[i];
        if (kept->count.status != TLY_NOT_COUNTED || !status_has_value(anew.items[i].count.status))
            continue;
        *kept = anew.items[i];
        kept->count.reason = kept->count.reason ?: "its events were counted in different runs";
    }
    return 0;
}

void reruns_free(struct reruns *reruns)
{
    array_free(&reruns->rows);
    intern_free(&reruns->strings);
}
