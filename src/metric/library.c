#include "metric/library.h"

#include "base/scope.h"
#include "base/text.h"
#include "catalog/mapfile.h"
#include "event/pmu.h"
#include "metric/builtin.h"
#include "os/perf/access.h"
#include "os/proc/sysfs.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    MOST_CATALOG_METRICS = 8192
};

static uint64_t hash_in_any_case(const char *name)
{
    char lower[256];
    snprintf(lower, sizeof lower, "%s", name);
    text_to_lower_case(lower);
    return XXH3_64bits(lower, strlen(lower));
}

const struct metric_definition *metric_library_find(const struct metric_library *library,
                                                    enum metric_origin origin, const char *name,
                                                    const char *core_type)
{
    definition_list candidates = library->by_origin[origin];
    if (origin == ORIGIN_CATALOG) {
        const uint64_t *run = map_find(&library->runs_by_name, hash_in_any_case(name));
        if (!run)
            return NULL;
        candidates = (definition_list){candidates.items + (*run >> 32), (uint32_t)*run};
    }
    const struct metric_definition *found = NULL;
    ARRAY_EACH (metric, &candidates)
        if (!strcasecmp(metric->name, name) &&
            (!found || !strcmp(metric->core_type ?: "", core_type ?: "")))
            found = metric;
    return found;
}

int metric_library_open(struct metric_library *library, struct catalog *catalog, bool simulates,
                        tly_error *error)
{
    *library = (struct metric_library){catalog, catalog_lookups(catalog), processor_of_host()};
    if (simulates || catalog->cpu_id)
        snprintf(library->cpu.text, sizeof library->cpu.text, "%s",
                 simulates ? SIMULATED_CPU : catalog->cpu_id);
    else
        library->lacks_pmu = !access_has_core_pmu();
    for (const struct metric_definition *metric = builtin_metrics; metric->name; metric++) {
        if ((metric->cpus &&
             (library->lacks_pmu || catalog_id_matches(metric->cpus, library->cpu.text) <= 0)) ||
            metric_library_find(library, ORIGIN_BUILTIN, metric->name, NULL))
            continue;
        if (!ARRAY_PUSH(&library->by_origin[ORIGIN_BUILTIN], *metric))
            return FAIL_MEMORY(error);
    }
    return 0;
}

/* The text, with the number for each "?". NULL if memory ran out. */
static const char *numbered(struct intern *storage, const char *text, int64_t number)
{
    AUTO_FREE char *copy = NULL;
    size_t size;
    FILE *out = open_memstream(&copy, &size);
    for (; out && *text; text++)
        if (*text == '?')
            fprintf(out, "%" PRId64, number);
        else
            fputc(*text, out);
    return out && !fclose(out) ? intern_string(storage, copy) : NULL;
}

/* POWER's hypervisor counts for each chip or core. Such a metric becomes NAME_0, NAME_1 and so on,
 * in a group with its own name. */
static int add_for_each_part(struct metric_library *library, const struct metric_definition *metric)
{
    int64_t count = 1;
    sysfs_read_number(&count, PMU_FOLDER "/hv_24x7/interface/%s",
                      metric->is_per_chip ? "sockets" : "coresperchip");
    struct intern *storage = &library->storage;
    for (int64_t number = 0; number < MAX(count, 1); number++) {
        struct metric_definition part = *metric;
        part.name = intern_format(storage, "%s_%" PRId64, metric->name, number);
        part.formula = numbered(storage, metric->formula, number);
        part.groups = intern_format(storage, "%s%s%s", metric->name, *metric->groups ? ";" : "",
                                    metric->groups);
        if (!part.name || !part.formula || !part.groups ||
            !ARRAY_PUSH(&library->by_origin[ORIGIN_CATALOG], part))
            return -ENOMEM;
    }
    return 0;
}

static int add_from_catalog(const struct metric_definition *metric, void *context)
{
    struct metric_library *library = context;
    if (strchr(metric->formula, '?'))
        return add_for_each_part(library, metric);
    return ARRAY_PUSH(&library->by_origin[ORIGIN_CATALOG], *metric) ? 0 : -ENOMEM;
}

int metric_library_read_catalog(struct metric_library *library, tly_error *error)
{
    if (library->has_read_catalog)
        return 0;
    TRY(catalog_each_metric(library->catalog, add_from_catalog, library, error));
    const definition_list *definitions = &library->by_origin[ORIGIN_CATALOG];
    if (definitions->count > MOST_CATALOG_METRICS)
        return FAIL(error, E2BIG, "a catalog may have at most %d metrics for a CPU",
                    MOST_CATALOG_METRICS);
    for (uint64_t index = 0; index < definitions->count; index++) {
        uint64_t *run =
            map_upsert(&library->runs_by_name, hash_in_any_case(definitions->items[index].name));
        if (!run)
            return FAIL_MEMORY(error);
        uint64_t first = *run ? *run >> 32 : index;
        *run = first << 32 | (index - first + 1);
    }
    library->has_read_catalog = true;
    return 0;
}

void metric_library_free(struct metric_library *library)
{
    for (int origin = 0; origin < ORIGIN_COUNT; origin++)
        array_free(&library->by_origin[origin]);
    map_free(&library->runs_by_name);
    intern_free(&library->storage);
}

enum metric_origin metric_library_origin_at(const struct metric_library *library, int index)
{
    static const enum metric_origin catalog_first[] = {ORIGIN_USER, ORIGIN_CATALOG, ORIGIN_BUILTIN};
    return library->catalog->folder ? catalog_first[index] : (enum metric_origin)index;
}

bool metric_answers_to(const struct metric_definition *metric, const char *name)
{
    if (text_index_in(metric->groups, ';', name, strlen(name)) >= 0)
        return true;
    char qualified[320];
    snprintf(qualified, sizeof qualified, "%s/%s/", metric->core_type ?: "cpu", metric->name);
    return metric->description && (!strcasecmp(metric->name, name) || !strcasecmp(qualified, name));
}

const char *metric_display_name(const struct metric_definition *metric, struct intern *storage)
{
    return metric->core_type ? intern_format(storage, "%s/%s/", metric->core_type, metric->name)
                             : intern_string(storage, metric->name);
}
