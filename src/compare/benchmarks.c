#include "compare/benchmarks.h"

#include "base/scope.h"
#include "exact/meter.h"

#include <math.h>
#include <string.h>

struct benchmark *benchmarks_named(const struct benchmarks *benchmarks, const char *name)
{
    ssize_t number = intern_find(&benchmarks->names, name, strlen(name));
    return number < 0 ? NULL : &benchmarks->list.items[benchmarks->firsts.items[number]];
}

struct benchmark *benchmarks_next(const struct benchmarks *benchmarks,
                                  const struct benchmark *benchmark)
{
    return benchmark->namesake ? &benchmarks->list.items[benchmark->namesake - 1] : NULL;
}

struct benchmark *benchmarks_find(const struct benchmarks *benchmarks, const char *name,
                                  uint64_t iterations)
{
    struct benchmark *benchmark = benchmarks_named(benchmarks, name);
    while (benchmark && benchmark->iterations != iterations)
        benchmark = benchmarks_next(benchmarks, benchmark);
    return benchmark;
}

struct benchmark *benchmarks_add(struct benchmarks *benchmarks, const char *name,
                                 uint64_t iterations, const series_list *command)
{
    struct benchmark *added = benchmarks_find(benchmarks, name, iterations);
    if (added)
        return added;
    uint32_t place = benchmarks->list.count;
    ssize_t number =
        ARRAY_RESERVE(&benchmarks->list, place + 1)
            ? INTERN_ITEM(&benchmarks->names, name, strlen(name), &benchmarks->firsts, place)
            : -ENOMEM;
    if (number < 0)
        return NULL;
    added = &benchmarks->list.items[benchmarks->list.count++];
    *added = (struct benchmark){benchmarks->names.by_number.items[number].bytes, iterations,
                                .calls.source = TLY_SOURCE_EXACT};
    struct benchmark *first = &benchmarks->list.items[benchmarks->firsts.items[number]];
    if (first != added)
        added->namesake = EXCHANGE(first->namesake, place + 1);
    ARRAY_EACH (series, command)
        if (!series_add_like(&added->series, series))
            return NULL;
    return added;
}

static int add_counts(struct benchmarks *benchmarks, const struct exact_benchmarks *run,
                      const struct event_list *events, series_list *command)
{
    size_t last = command->items->values.count - 1;
    ARRAY_EACH (counted, &run->list)
        if (!benchmarks_add(benchmarks, counted->name, counted->iterations, command))
            return -ENOMEM;
    ARRAY_EACH (benchmark, &benchmarks->list) {
        if (!ARRAY_GROW_TO(&benchmark->calls.values, last))
            return -ENOMEM;
        for (size_t i = 0; i < command->count; i++) {
            struct series *series = &benchmark->series.items[i];
            series->missing = command->items[i].missing;
            series->partial = command->items[i].partial;
            if (!ARRAY_GROW_TO(&series->values, last))
                return -ENOMEM;
        }
    }
    for (size_t i = 0; benchmarks->list.count && i < command->count; i++) {
        uint64_t mask = exact_counts_at(events, i, true);
        uint64_t subtracted = events->events.items[i].subtracted_counts;
        double *inside = ARRAY_GROW_TO(&command->items[i].inside, last);
        if (!inside)
            return -ENOMEM;
        *inside = (double)difference_of_counts(run->counts, mask, subtracted);
        ARRAY_EACH (counted, &run->list) {
            struct benchmark *own = benchmarks_find(benchmarks, counted->name, counted->iterations);
            own->calls.values.items[last] = (double)counted->calls;
            own->series.items[i].values.items[last] =
                (double)difference_of_counts(counted->counts, mask, subtracted);
        }
    }
    return 0;
}

int benchmarks_add_run(struct benchmarks *benchmarks, const struct exact_benchmarks *run,
                       const struct event_list *events, series_list *command, tly_error *error)
{
    return add_counts(benchmarks, run, events, command) < 0 ? FAIL_MEMORY(error) : 0;
}

int benchmarks_add_cost(struct benchmarks *benchmarks, const struct exact_benchmarks *run,
                        uint64_t account, uint32_t path, uint64_t cost)
{
    size_t count;
    const uint32_t *places = exact_benchmarks_of(run, account, &count);
    for (size_t i = 0; cost && i < count; i++) {
        const struct exact_benchmark *counted = &run->list.items[places[i]];
        struct benchmark *own = benchmarks_find(benchmarks, counted->name, counted->iterations);
        uint64_t *sum = own ? map_upsert(&own->costs, path) : &(uint64_t){0};
        if (!sum)
            return -ENOMEM;
        *sum += cost;
    }
    return 0;
}

/* Returns its number in `own` plus one, or -ENOMEM. `copies` has those that are known. */
static ssize_t copy_path(const struct function_counts *command, uint32_t number,
                         struct function_counts *own, struct map *copies)
{
    AUTO(array_free) ARRAY(uint32_t) missing = {0};
    const uint64_t *known = NULL;
    for (uint32_t at = number + 1; at && !(known = map_find(copies, at - 1));
         at = command->paths.items[at - 1].parent)
        if (!ARRAY_PUSH(&missing, at - 1))
            return -ENOMEM;
    ssize_t copy = known ? (ssize_t)*known : 0;
    while (missing.count) {
        uint32_t next = missing.items[--missing.count];
        ssize_t function = function_counts_add(
            own, command->functions.items[command->paths.items[next].function].called, 0);
        TRY(function);
        copy = function_counts_add_path(own, (struct counted_path){copy, function}) + 1;
        if (copy <= 0 || !map_put(copies, next, copy))
            return -ENOMEM;
    }
    return copy;
}

int benchmark_function_counts(const struct benchmark *benchmark,
                              const struct function_counts *command, double divisor,
                              struct function_counts *own)
{
    AUTO(map_free) struct map copies = {0};
    MAP_EACH (cost, &benchmark->costs) {
        ssize_t copy = copy_path(command, cost->key, own, &copies);
        TRY(copy);
        struct counted_path *path = &own->paths.items[copy - 1];
        uint64_t share =
            divisor == 1 ? cost->value : (uint64_t)round((double)cost->value / divisor);
        path->cost += share;
        own->functions.items[path->function].cost += share;
    }
    return 0;
}

void benchmarks_keep_runs(struct benchmarks *benchmarks, size_t first, size_t count)
{
    ARRAY_EACH (benchmark, &benchmarks->list) {
        series_keep_runs(&benchmark->calls, first, count);
        ARRAY_EACH (series, &benchmark->series)
            series_keep_runs(series, first, count);
    }
}

void benchmarks_free(struct benchmarks *benchmarks)
{
    ARRAY_EACH (benchmark, &benchmarks->list) {
        array_free(&benchmark->calls.values);
        series_list_free(&benchmark->series);
        map_free(&benchmark->costs);
    }
    array_free(&benchmarks->list);
    array_free(&benchmarks->firsts);
    intern_free(&benchmarks->names);
}
