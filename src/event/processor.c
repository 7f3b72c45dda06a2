#include "event/processor.h"

#include "base/text.h"
#include "os/proc/cpus.h"
#include "os/proc/sysfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct processor_id processor_of_arm_cpu(int cpu)
{
    struct processor_id id;
    sysfs_read(id.text, sizeof id.text, CPU_FOLDER "/cpu%d/regs/identification/midr_el1", cpu);
    return id;
}

bool processors_are_alike(const char *one, const char *other)
{
    uint64_t a, b;
    return text_to_u64(one, &a) && text_to_u64(other, &b) && !((a ^ b) & ~MIDR_VERSION_BITS);
}

struct processor_id processor_of_host(void)
{
    struct processor_id id = processor_of_arm_cpu(0);
    if (id.text[0])
        return id;

    char cpuinfo[512];
    sysfs_read(cpuinfo, sizeof cpuinfo, "/proc/cpuinfo");
    const char *vendor = sysfs_field(cpuinfo, "vendor_id");
    const char *pvr = strstr(cpuinfo, "(pvr ");
    if (vendor) {
        snprintf(id.text, sizeof id.text, "%.*s-%lu-%lX-%lX", (int)strcspn(vendor, "\n"), vendor,
                 sysfs_field_number(cpuinfo, "cpu family", 10),
                 sysfs_field_number(cpuinfo, "model", 10),
                 sysfs_field_number(cpuinfo, "stepping", 10));
    } else if (pvr) {
        char *revision;
        unsigned long version = strtoul(pvr + strlen("(pvr "), &revision, 16);
        snprintf(id.text, sizeof id.text, "0x%04lx%04lx", version, strtoul(revision, NULL, 16));
    } else {
        struct cpus online;
        if (!cpus_online(&online, NULL))
            id = processor_of_arm_cpu(cpus_next(&online, -1));
    }
    return id;
}

enum processor_family processor_family_of(const char *id)
{
    if (strcasestr(id, "Intel"))
        return PROCESSOR_INTEL;
    if (strcasestr(id, "AMD") || strcasestr(id, "Hygon"))
        return PROCESSOR_AMD;
    unsigned long long number = strtoull(id, NULL, 16);
    if (!number || strncasecmp(id, "0x", 2) != 0)
        return PROCESSOR_UNKNOWN;
    /* The top byte of a MIDR is its implementer, never 0. That of a POWER server's PVR is 0. */
    return number >> 24 ? PROCESSOR_ARM : PROCESSOR_POWER;
}
