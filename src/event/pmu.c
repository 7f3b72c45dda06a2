#include "event/pmu.h"

#include "base/text.h"
#include "os/proc/sysfs.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

size_t pmu_kind_length(const char *name)
{
    const char *number = strrchr(name, '_');
    bool is_numbered = number && isdigit((unsigned char)number[1]) &&
                       !number[1 + strspn(number + 1, "0123456789abcdef")];
    return is_numbered ? (size_t)(number - name) : strlen(name);
}

static bool matches_name_or_kind(const char *name, const char *pattern)
{
    size_t length = pmu_kind_length(name);
    return !fnmatch(pattern, name, FNM_CASEFOLD) ||
           (length == strlen(pattern) && !strncasecmp(name, pattern, length));
}

bool pmu_name_matches(const char *name, const char *pattern)
{
    return matches_name_or_kind(name, pattern) ||
           (text_starts_with(name, "uncore_") &&
            matches_name_or_kind(name + strlen("uncore_"), pattern));
}

bool pmu_name_is_real(const char *name)
{
    static const char *const patterns[] = {
        "cpu_core", "cpu_atom",   "cpu_lowpower", "power",  "power_core", "msr",
        "uncore_*", "cstate_*",   "amd_*",        "ibs_*",  "intel_*",    "i915",
        "arm_*",    "armv[89]_*", "hv_*",         "nest_*", "*_imc",      "[ku]probe",
        "imc",      "cha",        "cbox",         "arb",    "upi",
    };
    for (size_t i = 0; i < LENGTH_OF(patterns); i++)
        if (!fnmatch(patterns[i], name, FNM_CASEFOLD))
            return true;
    return false;
}

/* 1 if the PMU has this list of CPUs. */
static int read_cpus(struct pmu *pmu, const char *file, struct intern *storage)
{
    char text[4096];
    struct cpus cpus = {0};
    if (sysfs_read(text, sizeof text, PMU_FOLDER "/%s/%s", pmu->name, file) < 0 ||
        cpus_parse(&cpus, text, NULL) < 0)
        return 0;
    pmu->cpus = intern_keep(storage, &cpus, sizeof cpus);
    return pmu->cpus ? 1 : -ENOMEM;
}

struct search {
    const char *pattern; /* NULL for the core PMUs */
    pmu_list *found;
    struct intern *storage;
    int core_count; /* with those that were left out */
};

/* x86 empties the list of a core type that is absent or offline. Arm keeps it. */
static bool has_online_cpu(const struct pmu *pmu)
{
    struct cpus online;
    if (!pmu->cpus)
        return true;
    if (pmu->is_uncore || cpus_online(&online, NULL) < 0)
        return cpus_count(pmu->cpus);
    CPUS_EACH (cpu, pmu->cpus)
        if (cpus_has(&online, cpu))
            return true;
    return false;
}

static int add_if_wanted(const char *name, void *context)
{
    struct search *search = context;
    if (search->pattern ? !pmu_name_matches(name, search->pattern) : !sysfs_may_be_core_pmu(name))
        return 0;
    struct pmu pmu = {.name = name};
    int has_cpus = read_cpus(&pmu, "cpus", search->storage);
    TRY(has_cpus);
    pmu.is_core = has_cpus || !strcmp(name, "cpu");
    if (!search->pattern && !pmu.is_core)
        return 0;
    int has_mask = pmu.is_core ? 0 : read_cpus(&pmu, "cpumask", search->storage);
    TRY(has_mask);
    pmu.is_uncore = has_mask;
    search->core_count += pmu.is_core;
    if (!has_online_cpu(&pmu))
        return 0;

    int64_t type = PERF_TYPE_RAW;
    if (strcmp(name, "cpu") != 0 && sysfs_read_number(&type, PMU_FOLDER "/%s/type", name) < 0)
        return 0;
    pmu.type = (uint32_t)type;
    pmu.name = intern_string(search->storage, name);
    return pmu.name && ARRAY_PUSH(search->found, pmu) ? 0 : -ENOMEM;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct pmu *)a)->name, ((const struct pmu *)b)->name);
}

int pmu_find_matching(pmu_list *found, const char *pattern, struct intern *storage)
{
    struct search search = {pattern, found, storage};
    int code = sysfs_list(add_if_wanted, &search, PMU_FOLDER);
    ARRAY_SORT(found, by_name);
    ARRAY_EACH (pmu, found)
        pmu->has_siblings = pmu->is_core && search.core_count > 1;
    return code == -ENOMEM ? code : 0; /* a container may have no sysfs */
}

int pmu_find_cores(pmu_list *found, struct intern *storage)
{
    if (!sysfs_exists(PMU_FOLDER "/cpu"))
        return pmu_find_matching(found, NULL, storage);
    struct pmu only = {.name = "cpu", .type = PERF_TYPE_RAW, .is_core = true};
    return ARRAY_PUSH(found, only) ? 0 : -ENOMEM;
}

bool pmu_has_type(const char *name, uint32_t type)
{
    int64_t actual;
    return !sysfs_read_number(&actual, PMU_FOLDER "/%s/type", name) && actual == type;
}

struct spelling {
    const char *typed;
    char actual[NAME_MAX + 1];
};

static int copy_if_same(const char *file, void *context)
{
    struct spelling *spelling = context;
    return !strcasecmp(file, spelling->typed) &&
           snprintf(spelling->actual, sizeof spelling->actual, "%s", file);
}

static bool find_file(const struct pmu *pmu, const char *folder, struct spelling *spelling)
{
    return sysfs_list(copy_if_same, spelling, PMU_FOLDER "/%s/%s", pmu->name, folder) > 0;
}

static bool family_format(const char *cpu_id, const char *term, struct format *format)
{
    for (const struct named_format *known = formats_of_family(processor_family_of(cpu_id));
         known->name; known++)
        if (!strcasecmp(known->name, term))
            return format_parse(format, known->text);
    return false;
}

bool pmu_format(const struct pmu *pmu, const char *term, struct format *format)
{
    char text[128];
    snprintf(text, sizeof text, "%s:0-63", term);
    if (format_parse(format, text)) /* config, config1 and config2 themselves */
        return true;
    if (pmu->is_stand_in)
        return family_format(pmu->cpu_id ?: processor_of_host().text, term, format);
    struct spelling file = {.typed = term};
    return find_file(pmu, "format", &file) &&
           sysfs_read(text, sizeof text, PMU_FOLDER "/%s/format/%s", pmu->name, file.actual) > 0 &&
           format_parse(format, text);
}

/* False for the files beside an alias, such as NAME.scale. */
static bool pmu_file_is_alias(const char *file)
{
    const char *suffix = strrchr(file, '.') ?: "";
    return strcmp(suffix, ".scale") != 0 && strcmp(suffix, ".unit") != 0 &&
           strcmp(suffix, ".per-pkg") != 0 && strcmp(suffix, ".snapshot") != 0;
}

bool pmu_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias)
{
#define ALIAS_FILE(suffix) PMU_FOLDER "/%s/events/%s" suffix, pmu->name, file.actual
    struct spelling file = {.typed = name};
    if (pmu->is_stand_in || !find_file(pmu, "events", &file) || !pmu_file_is_alias(file.actual) ||
        sysfs_read(alias->terms, sizeof alias->terms, ALIAS_FILE("")) <= 0)
        return false;
    char scale[128];
    sysfs_read(alias->unit, sizeof alias->unit, ALIAS_FILE(".unit"));
    if (sysfs_read(scale, sizeof scale, ALIAS_FILE(".scale")) == -ENOENT)
        alias->scale = 1;
    else if (!text_to_double(text_trim(scale), &alias->scale) || alias->scale < 0)
        alias->scale = 0;
    return true;
}
