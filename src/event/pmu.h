/* The PMUs that the kernel shows in sysfs. */
#pragma once

#include "base/intern.h"
#include "event/format.h"
#include "os/proc/cpus.h"

/* Of a PMU on another machine, whose kernel numbers it at boot. */
#define PMU_TYPE_UNKNOWN UINT32_MAX

struct pmu {
    const char *name;
    uint32_t type;
    const struct cpus *cpus; /* or NULL for all */
    bool is_core, is_uncore;
    bool has_siblings;  /* the kernel has other core PMUs, though their CPUs may be offline */
    bool is_stand_in;   /* sysfs does not show it, so its fields are those of its CPU's family */
    const char *cpu_id; /* of a stand-in; NULL for the host */
};

typedef ARRAY(struct pmu) pmu_list;

/* These append to `found`, in the order of the names, and fail only if memory runs out. They
 * leave out a PMU that has no online CPU, such as the cpu_atom of an Alder Lake without E-cores. */
int pmu_find_cores(pmu_list *found, struct intern *storage);
int pmu_find_matching(pmu_list *found, const char *pattern, struct intern *storage);

/* "uncore_imc_0" matches itself, "uncore_imc", "imc", "imc_0" and wildcards. */
bool pmu_name_matches(const char *name, const char *pattern);
/* The length of the name without its box's number. */
size_t pmu_kind_length(const char *name);
/* Whether Linux has such a PMU on some machine. */
bool pmu_name_is_real(const char *name);

bool pmu_has_type(const char *name, uint32_t type);
bool pmu_format(const struct pmu *pmu, const char *term, struct format *format);

/* An event that the PMU names in its events folder. */
struct pmu_alias {
    char terms[1024];
    char unit[64];
    double scale; /* 0 if its file holds no positive number */
};

bool pmu_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias);
