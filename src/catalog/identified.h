/* Matches a catalog's entries to PMUs that belong to no CPU model, such as an interconnect's. Each
 * such PMU has an identifier in sysfs, which an entry names in its Compat field. */
#pragma once

#include "base/intern.h"

struct identified_pmu {
    const char *name, *identifier;
};

/* A zeroed one is empty. */
struct identified_pmus {
    ARRAY(struct identified_pmu) list;
    struct intern storage;
};

int identified_pmus_read(struct identified_pmus *pmus, tly_error *error);
void identified_pmus_free(struct identified_pmus *pmus);

/* `kind` is a PMU's name without its number, and `compat` a regular expression. */
bool identified_pmu_matches(const struct identified_pmu *pmu, const char *kind, const char *compat);
