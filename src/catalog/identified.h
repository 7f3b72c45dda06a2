/* PMUs that are no part of a CPU model, such as an interconnect's. Each states an identifier, which
 * a catalog's entries name as their Compat. */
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
