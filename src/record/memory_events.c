/* Which events give a data address, a latency and a data source. */
#include "record/plan.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/pmu.h"
#include "os/proc/sysfs.h"

enum {
    LEAST_LATENCY = 30 /* in cycles: loads that hit the first cache are of no interest */
};

static int add_for_core(struct event_list *list, const struct pmu *pmu, tly_error *error)
{
    struct pmu_alias alias;
    struct format latency;
    const char *name = pmu->name;
    if (!pmu_alias(pmu, "mem-loads", &alias))
        return 0;
    /* Since Sapphire Rapids a load's source is right only behind this other event. */
    if (pmu_alias(pmu, "mem-loads-aux", &alias))
        TRY(event_list_parse(
            list,
            FORMATTED("{%s/mem-loads-aux/,%s/mem-loads,ldlat=%d/P}", name, name, LEAST_LATENCY),
            NULL, error));
    else if (pmu_format(pmu, "ldlat", &latency))
        TRY(event_list_parse(list, FORMATTED("%s/mem-loads,ldlat=%d/P", name, LEAST_LATENCY), NULL,
                             error));
    else
        TRY(event_list_parse(list, FORMATTED("%s/mem-loads/P", name), NULL, error));
    return pmu_alias(pmu, "mem-stores", &alias)
               ? event_list_parse(list, FORMATTED("%s/mem-stores/P", name), NULL, error)
               : 0;
}

int memory_events_add(struct event_list *list, tly_error *error)
{
    /* With this term, newer kernels can leave kernel mode out for a user who may not see it. */
    if (sysfs_exists(PMU_FOLDER "/ibs_op/format/swfilt"))
        return event_list_parse(list, "ibs_op/swfilt/", NULL, error);
    if (sysfs_exists(PMU_FOLDER "/ibs_op"))
        return event_list_parse(list, "ibs_op//", NULL, error);
    AUTO(array_free) pmu_list cores = {0};
    if (pmu_find_cores(&cores, &list->storage) < 0)
        return FAIL_MEMORY(error);
    size_t before = list->events.count;
    ARRAY_EACH (pmu, &cores)
        TRY(add_for_core(list, pmu, error));
    if (list->events.count > before)
        return 0;
    int code = FAIL(error, EOPNOTSUPP,
                    "this machine cannot sample memory accesses: it offers neither PEBS nor IBS");
    error_hint(error, "%s-e page-faults -d gives the addresses of first touches on any machine",
               IF_EXACT_ENGINE("--simulate --memory samples a model's; ", ""));
    return code;
}
