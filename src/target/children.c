/* The descendants that running processes already have. */
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/target.h"

#include <sys/stat.h>

enum {
    FEW_THREADS = 100 /* their lists take about as long to read as /proc does to list */
};

static int pick_children(const id_list *processes, pid_t parent, id_list *children)
{
    uint64_t fields[STAT_FIELDS];
    ARRAY_EACH (pid, processes)
        if (!task_read_stat(*pid, false, fields) && fields[STAT_PARENT] == (uint64_t)parent &&
            !ARRAY_PUSH(children, *pid))
            return -ENOMEM;
    return 0;
}

/* Reads a file for each thread or one for each process, whichever are fewer. The second way needs
 * a /proc that shows other users' processes, such as init. */
static int list_children(struct target *target, pid_t pid, id_list *children)
{
    AUTO(array_free) id_list threads = {0}, processes = {0};
    uint64_t fields[STAT_FIELDS];
    uint64_t thread_count = task_read_stat(pid, false, fields) ? 0 : fields[STAT_THREADS];
    if (thread_count > FEW_THREADS && !task_read_stat(1, false, fields) &&
        !task_list_processes(&processes) && processes.count < thread_count)
        return pick_children(&processes, pid, children);
    int code = task_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count && code != -ENOMEM; i++) {
        code = task_list_children(pid, threads.items[i], children);
        /* A kernel may be built without these lists. */
        target->misses_children |= code == -ENOENT && task_is_alive(threads.items[i]);
    }
    return code == -ENOMEM ? code : 0;
}

/* The kernel guards this link as it guards perf events and ptrace. */
static bool may_inspect(pid_t pid)
{
    struct stat status;
    return !stat(FORMATTED("/proc/%d/ns/pid", pid), &status) || errno != EACCES ||
           !task_is_alive(pid);
}

int target_find_children(struct target *target, tly_error *error)
{
    if (target->spec->kind != TARGET_PROCESSES || target->spec->omits_existing_children)
        return 0;
    AUTO(map_free) struct map seen = {0};
    AUTO(array_free) id_list family = {0};
    ARRAY_EACH (pid, &target->ids)
        if (!map_upsert(&seen, *pid) || !ARRAY_PUSH(&family, *pid))
            return FAIL_MEMORY(error);
    /* The target may be the shell that started us. */
    for (size_t next = 0; next < family.count; next++) {
        AUTO(array_free) id_list children = {0};
        if (family.items[next] != getpid() && list_children(target, family.items[next], &children))
            return FAIL_MEMORY(error);
        ARRAY_EACH (child, &children) {
            if (*child == getpid() || map_find(&seen, *child))
                continue;
            bool is_open = may_inspect(*child);
            target->misses_children |= !is_open;
            if (!map_upsert(&seen, *child) || !ARRAY_PUSH(&family, *child) ||
                (is_open && !ARRAY_PUSH(&target->ids, *child)))
                return FAIL_MEMORY(error);
        }
    }
    return 0;
}
