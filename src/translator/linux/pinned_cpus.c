#include "translator/linux/pinned_cpus.h"

#include "base/array.h"
#include "translator/core/switch.h"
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

/* NULL if the thread is not one of the command's. A task that has only just been created is in the
 * namespace of its parent. */
static struct arena_task *task_with_id(struct arena_task *own, pid_t tid)
{
    if (!tid || tid == own->tid)
        return own;
    for (size_t i = MIN(arena->last_task, MAX_TASKS - 1); i; i--) {
        struct arena_task *task = &arena->tasks[i];
        if ((task->tid ?: task->tid_in_parent) == tid && task->state == TASK_OPEN &&
            (task->pid_namespace ?: own->pid_namespace) == own->pid_namespace)
            return task;
    }
    return NULL;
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
    if (!task)
        return program_call(number, arguments);
    return number == SYS_sched_getaffinity ? get_affinity(task, arguments[1], (void *)arguments[2])
                                           : set_affinity(task, arguments[1], (void *)arguments[2]);
}
