#include "compare/causes.h"

#include <math.h>
#include <stdlib.h>

static double change_of(const series_list *a, const series_list *b, const char *event)
{
    return series_list_median(b, event) - series_list_median(a, event);
}

static int by_size(const void *first, const void *second)
{
    const struct cause *a = first, *b = second;
    return ORDER_OF(llabs(b->cycles), llabs(a->cycles)) ?: ORDER_OF(a->kind, b->kind);
}

/* More of the same instructions also stall more, in proportion, and that is their doing. */
static double stalls_due_to_count(const series_list *a, const series_list *b, double stalls)
{
    double expected = series_list_median(a, "core-bound-cycles") * change_of(a, b, "instructions") /
                      fmax(series_list_median(a, "instructions"), 1);
    return stalls < 0 ? fmin(0, fmax(stalls, expected)) : fmax(0, fmin(stalls, expected));
}

struct causes causes_find(const series_list *a, const series_list *b)
{
    double stalls = change_of(a, b, "core-bound-cycles");
    double counted_stalls = round(stalls_due_to_count(a, b, stalls));
    double cycles[CAUSE_KINDS] = {
        [CAUSE_INSTRUCTIONS] = change_of(a, b, "retiring-cycles") + counted_stalls,
        [CAUSE_STALLS] = stalls - counted_stalls,
        [CAUSE_CACHE_MISSES] =
            change_of(a, b, "memory-bound-cycles") + change_of(a, b, "frontend-bound-cycles"),
        [CAUSE_MISPREDICTIONS] = change_of(a, b, "bad-speculation-cycles"),
    };
    cycles[change_of(a, b, "syscalls") != 0 ? CAUSE_SYSTEM_CALLS : CAUSE_PAGE_FAULTS] =
        change_of(a, b, "cycles:k");
    struct causes causes = {0};
    for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++) {
        if (!(fabs(cycles[kind]) < 0x1p62))
            return (struct causes){0};
        if (llround(cycles[kind]))
            causes.list[causes.count++] = (struct cause){kind, llround(cycles[kind])};
    }
    qsort(causes.list, causes.count, sizeof *causes.list, by_size);
    return causes;
}
