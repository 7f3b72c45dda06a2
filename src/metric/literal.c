#include "metric/literal.h"

#include "base/scope.h"
#include "base/text.h"
#include "event/pmu.h"
#include "event/processor.h"
#include "os/arch/cpuid.h"
#include "os/proc/sysfs.h"

#include <string.h>

/* Each of these gives a negative number if the machine does not say. */

static double count_listed(const char *file)
{
    char text[4096];
    struct cpus cpus = {0};
    if (sysfs_read(text, sizeof text, CPU_FOLDER "/%s", file) <= 0 || cpus_parse(&cpus, text, NULL))
        return -1;
    return cpus_count(&cpus);
}

/* A package, die or core is counted at the first CPU that it lists. */
static double count_sharing(const char *file)
{
    struct cpus online = {0};
    int count = 0;
    cpus_online(&online, NULL);
    CPUS_EACH (cpu, &online) {
        int64_t first;
        if (sysfs_read_number(&first, CPU_FOLDER "/cpu%d/topology/%s", cpu, file) < 0)
            return -1;
        count += first == cpu;
    }
    return count ?: -1;
}

static double is_set(const char *path)
{
    int64_t value;
    return !sysfs_read_number(&value, "%s", path) && value;
}

static double exists(const char *path)
{
    return sysfs_exists("%s", path);
}

static double core_capability(const char *file)
{
    AUTO(intern_free) struct intern storage = {0};
    AUTO(array_free) pmu_list cores = {0};
    int64_t value = 0;
    if (!pmu_find_cores(&cores, &storage) && cores.count == 1)
        sysfs_read_number(&value, PMU_FOLDER "/%s/caps/%s", cores.items->name, file);
    return value > 0 ? (double)value : -1;
}

/* Older CPUs state it only as the end of their brand string. */
static double time_stamp_hertz(const char *file)
{
    uint64_t stated = time_stamp_frequency();
    if (stated)
        return (double)stated;
    char cpuinfo[512];
    sysfs_read(cpuinfo, sizeof cpuinfo, "%s", file);
    char *number = strstr(cpuinfo, " @ ");
    double gigahertz;
    if (!number || !strstr(number, "GHz"))
        return -1;
    number += strlen(" @ ");
    return text_to_double(strsep(&number, "G"), &gigahertz) ? gigahertz * 1e9 : -1;
}

/* KVM hides the register that states the width of an Arm core, and so do kernels before 5.10. */
static double known_slots(const char *cpu_id)
{
    static const struct {
        const char *id;
        int slots;
    } neoverse[] = {{"0x410fd400", 8}, {"0x410fd490", 5}, {"0x410fd4f0", 8}}; /* V1, N2, V2 */
    for (size_t i = 0; i < LENGTH_OF(neoverse); i++)
        if (processors_are_alike(neoverse[i].id, cpu_id))
            return neoverse[i].slots;
    return -1;
}

int literal_read(const char *name, const char *cpu_id, bool is_system_wide, double *value,
                 tly_error *error)
{
    static const struct {
        const char *name;
        double (*read)(const char *file);
        const char *file;
    } literals[] = {
        {"num_cpus", count_listed, "present"},
        {"num_cpus_online", count_listed, "online"},
        {"num_packages", count_sharing, "package_cpus_list"},
        {"num_dies", count_sharing, "die_cpus_list"},
        {"num_cores", count_sharing, "core_cpus_list"},
        {"smt_on", is_set, CPU_FOLDER "/smt/active"},
        {"has_pmem", exists, "/sys/firmware/acpi/tables/NFIT"},
        {"slots", core_capability, "slots"},
        {"system_tsc_freq", time_stamp_hertz, "/proc/cpuinfo"},
    };
    *value = is_system_wide;
    if (!strcasecmp(name, "core_wide"))
        return 0;
    for (size_t i = 0; i < LENGTH_OF(literals); i++) {
        if (strcasecmp(name, literals[i].name) != 0)
            continue;
        *value = literals[i].read(literals[i].file);
        if (*value < 0 && literals[i].read == core_capability)
            *value = known_slots(cpu_id);
        return *value < 0 ? FAIL(error, ENOTSUP, "this machine does not state its #%s", name) : 0;
    }
    return FAIL(error, ENOENT, "there is no literal #%s", name);
}
