#include "catalog/identified.h"

#include "catalog/mapfile.h"
#include "event/pmu.h"
#include "os/proc/sysfs.h"

#include <fnmatch.h>
#include <stdio.h>

static int add_if_identified(const char *name, void *context)
{
    struct identified_pmus *pmus = context;
    char identifier[128];
    if (sysfs_read(identifier, sizeof identifier, PMU_FOLDER "/%s/identifier", name) <= 0)
        return 0;
    struct identified_pmu pmu = {intern_string(&pmus->storage, name),
                                 intern_string(&pmus->storage, identifier)};
    return pmu.name && pmu.identifier && ARRAY_PUSH(&pmus->list, pmu) ? 0 : -ENOMEM;
}

int identified_pmus_read(struct identified_pmus *pmus, tly_error *error)
{
    return sysfs_list(add_if_identified, pmus, PMU_FOLDER) == -ENOMEM ? FAIL_MEMORY(error) : 0;
}

void identified_pmus_free(struct identified_pmus *pmus)
{
    array_free(&pmus->list);
    intern_free(&pmus->storage);
}

bool identified_pmu_matches(const struct identified_pmu *pmu, const char *kind, const char *compat)
{
    char numbered[128];
    snprintf(numbered, sizeof numbered, "%s[0-9]*", kind); /* as imx8_ddr0 is */
    return (pmu_name_matches(pmu->name, kind) || !fnmatch(numbered, pmu->name, 0)) &&
           catalog_id_matches(compat, pmu->identifier) > 0;
}
