/* Opening events on a target's attach points.
 *
 * A thread that starts while its process is being attached to may or may not inherit the events
 * opened so far, and nothing tells which. So an attach stands only if no thread appeared during it.
 * Otherwise it is done again, while ptrace holds back any thread that starts another. */
#include "base/map.h"
#include "base/scope.h"
#include "os/clock.h"
#include "os/perf/kernel.h"
#include "target/target.h"

#include <semaphore.h>

#define PATIENCE_NS (5 * NS_PER_SECOND)
enum {
    MOST_ATTEMPTS = 100
};

static int open_point(const struct target_attacher *attacher, struct attach_point point,
                      tly_error *error)
{
    int code = attacher->open(attacher->context, &point, error);
    if (code == -ESRCH && error)
        *error = (tly_error){0};
    return code == -ESRCH ? 0 : code;
}

static int list_threads(pid_t pid, id_list *threads, tly_error *error)
{
    threads->count = 0;
    int code = task_list_threads(pid, threads);
    if (code < 0 && code != -ENOENT && code != -ESRCH)
        return FAIL_SYSTEM(error, code, "cannot list the threads of %d", pid);
    return 0;
}

/* Returns 1 if no thread or child appeared meanwhile. */
static int attach_once(struct target *target, const struct target_attacher *attacher,
                       tly_error *error)
{
    AUTO(map_free) struct map attached = {0};
    AUTO(array_free) id_list threads = {0};
    TRY(target_find_children(target, error));
    ARRAY_EACH (pid, &target->ids) {
        TRY(list_threads(*pid, &threads, error));
        ARRAY_EACH (tid, &threads) {
            if (!map_upsert(&attached, *tid))
                return FAIL_MEMORY(error);
            TRY(open_point(attacher, (struct attach_point){*pid, *tid, -1, 0}, error));
        }
    }
    TRY(target_find_children(target, error));
    ARRAY_EACH (pid, &target->ids) {
        TRY(list_threads(*pid, &threads, error));
        ARRAY_EACH (tid, &threads)
            if (!map_find(&attached, *tid))
                return 0;
    }
    return 1;
}

/* While this waits the follower does, so every other thread that starts one stays stopped too. */
static int hold_new_task(void *released, const struct followed_task *task, tly_error *error)
{
    (void)error;
    if (task->creator && !TEMP_FAILURE_RETRY(sem_wait(released)))
        sem_post(released);
    return 0;
}

static int attach_processes(struct target *target, const struct target_attacher *attacher,
                            tly_error *error)
{
    int stands = attach_once(target, attacher, error);
    if (stands)
        return MIN(stands, 0);

    sem_t released;
    sem_init(&released, 0, 0);
    struct follow_observer holder = {.task_began = hold_new_task, .context = &released};
    struct follower *follower; /* without one, an attempt may still fall in a quiet moment */
    follower_start(&follower, target->ids.items, target->ids.count, true, 0, &holder, 1, NULL);
    uint64_t deadline = clock_now_ns() + PATIENCE_NS;
    for (int i = 0; !stands && i < MOST_ATTEMPTS && clock_now_ns() < deadline; i++) {
        attacher->close_all(attacher->context);
        stands = attach_once(target, attacher, error);
    }
    sem_post(&released);
    if (follower)
        follower_stop(follower, NULL);
    target->may_miss_threads = !stands;
    return MIN(stands, 0);
}

int target_attach_cpu(const struct target *target, int cpu, const struct target_attacher *attacher,
                      tly_error *error)
{
    if (target->spec->kind == TARGET_CPUS)
        return open_point(attacher, (struct attach_point){-1, -1, cpu, 0}, error);
    ARRAY_EACH (cgroup, &target->cgroups) {
        struct attach_point point = {-1, cgroup->fd, cpu, PERF_FLAG_PID_CGROUP, cgroup->name};
        TRY(open_point(attacher, point, error));
    }
    return 0;
}

int target_attach(struct target *target, const struct target_attacher *attacher, tly_error *error)
{
    switch (target->spec->kind) {
    case TARGET_PROCESSES:
        return attach_processes(target, attacher, error);
    case TARGET_COMMAND:
    case TARGET_THREADS:
        ARRAY_EACH (tid, &target->ids) {
            struct task_status status = {.pid = *tid};
            if (target->spec->kind == TARGET_THREADS)
                task_read_status(*tid, &status);
            TRY(open_point(attacher, (struct attach_point){status.pid, *tid, -1, 0}, error));
        }
        return 0;
    default:
        CPUS_EACH (cpu, &target->cpus)
            TRY(target_attach_cpu(target, cpu, attacher, error));
        return 0;
    }
}
