#include "translator/linux/pinned_cpus.h"

#include "base/array.h"
#include "translator/core/switch.h"
#include "translator/core/tasks.h"
#include "translator/runtime/arena.h"

#include <sys/sysinfo.h>

static uint64_t mask_of(const struct arena_task *task)
{
    return UINT64_MAX >> (MAX_PINNED_CPUS - arena->pins.cpu_count) & ~task->excluded_cpus;
}

unsigned pinned_cpu_of(const struct arena_task *task)
{
    return __builtin_ctzl(mask_of(task));
}

static long get_affinity(const struct arena_task *task, unsigned size, void *to)
{
    uint64_t mask = mask_of(task);
    if (!size || size % sizeof mask)
        return -EINVAL;
    TRY(copy_checked(to, &mask, sizeof mask));
    return sizeof mask;
}

static long set_affinity(struct arena_task *task, unsigned size, const void *from)
{
    uint64_t mask = 0;
    TRY(copy_checked(&mask, from, MIN(size, sizeof mask)));
    if (!(mask << (MAX_PINNED_CPUS - arena->pins.cpu_count)))
        return -EINVAL;
    task->excluded_cpus = ~mask;
    return 0;
}

static long get_cpu(const struct arena_task *task, unsigned *cpu, unsigned *node)
{
    TRY(cpu ? copy_checked(cpu, &(unsigned){pinned_cpu_of(task)}, sizeof *cpu) : 0);
    return node ? copy_checked(node, &(unsigned){0}, sizeof *node) : 0;
}

static long describe_idle_system(const long arguments[6])
{
    struct sysinfo *system = (struct sysinfo *)arguments[0];
    const struct sysinfo idle = {0};
    return program_call(SYS_sysinfo, arguments)
               ?: copy_checked(system->loads, idle.loads, sizeof idle.loads);
}

long pinned_cpus_call(struct thread *thread, long number, const long arguments[6])
{
    if (!(arena->pins.mask & PIN_CPUS))
        return program_call(number, arguments);
    if (number == SYS_sysinfo)
        return describe_idle_system(arguments);
    if (number == SYS_getcpu)
        return get_cpu(thread->task, (unsigned *)arguments[0], (unsigned *)arguments[1]);
    struct arena_task *task = task_with_id(thread->task, arguments[0]);
    if (!task || task->state != TASK_OPEN)
        return program_call(number, arguments);
    return number == SYS_sched_getaffinity ? get_affinity(task, arguments[1], (void *)arguments[2])
                                           : set_affinity(task, arguments[1], (void *)arguments[2]);
}
