#include "target/hotplug.h"

#include "base/scope.h"
#include "os/perf/kernel.h"
#include "os/proc/sysfs.h"

#include <sys/stat.h>

/* The kernel makes this folder anew, with a new inode number, whenever the CPU comes online. */
static uint64_t life_of(int cpu)
{
    char path[64];
    snprintf(path, sizeof path, CPU_FOLDER "/cpu%d/topology", cpu);
    AUTO_CLOSE int fd = kernel_open(path, 0);
    struct stat status;
    return fd < 0 || fstat(fd, &status) ? 0 : status.st_ino;
}

int hotplug_track(struct hotplug *hotplug, const struct target *target, tly_error *error)
{
    if (!target_is_on_cpus(target->spec->kind))
        return 0;
    struct cpus tracked = target->spec->cpus;
    if (!cpus_count(&tracked))
        TRY(cpus_present(&tracked, error));
    CPUS_EACH (cpu, &tracked)
        if (!ARRAY_PUSH(&hotplug->cpus, (struct tracked_cpu){cpu, life_of(cpu)}))
            return FAIL_MEMORY(error);
    return 0;
}

int hotplug_leave_offline(struct hotplug *hotplug, struct target *target, tly_error *error)
{
    struct cpus online, kept = {0};
    TRY(cpus_online(&online, error));
    CPUS_EACH (cpu, &target->cpus) {
        if (cpus_has(&online, cpu))
            cpus_add(&kept, cpu);
        else if (!ARRAY_PUSH(&hotplug->cpus, (struct tracked_cpu){cpu}))
            return FAIL_MEMORY(error);
    }
    target->cpus = kept;
    return 0;
}

int hotplug_take_arrival(struct hotplug *hotplug)
{
    ARRAY_EACH (cpu, &hotplug->cpus) {
        uint64_t life = life_of(cpu->number);
        struct cpus online; /* the folder comes a moment before the CPU does */
        if (life && life != cpu->life && !cpus_online(&online, NULL) &&
            cpus_has(&online, cpu->number)) {
            cpu->life = life;
            return cpu->number;
        }
    }
    return -1;
}

void hotplug_free(struct hotplug *hotplug)
{
    array_free(&hotplug->cpus);
}
