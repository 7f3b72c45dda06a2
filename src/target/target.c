#include "target/target.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file/descriptor.h"
#include "target/cgroup.h"
#include "target/interrupt.h"

#include <sys/syscall.h>

/* How often to look for the end of a task that has no descriptor to poll, such as a thread. */
#define LOOK_EVERY_NS (10 * NS_PER_MS)
#define BACKGROUND_GRACE_NS (50 * NS_PER_MS)

static int choose_cpus(struct target *target, tly_error *error)
{
    /* A task's events may wait on a CPU that comes online later. */
    if (!target_is_on_cpus(target->spec->kind) && !cpus_count(&target->spec->cpus))
        return cpus_present(&target->cpus, error);
    TRY(cpus_online(&target->cpus, error));
    CPUS_EACH (cpu, &target->spec->cpus)
        if (!cpus_has(&target->cpus, cpu))
            return FAIL(error, ENODEV, "CPU %d is offline or does not exist", cpu);
    if (cpus_count(&target->spec->cpus))
        target->cpus = target->spec->cpus;
    return 0;
}

static int add_id(struct target *target, pid_t id, tly_error *error)
{
    ARRAY_EACH (known, &target->ids)
        if (*known == id)
            return 0;
    return ARRAY_PUSH(&target->ids, id) ? 0 : FAIL_MEMORY(error);
}

static int find_tasks(struct target *target, tly_error *error)
{
    bool wants_process = target->spec->kind == TARGET_PROCESSES;
    ARRAY_EACH (id, &target->spec->ids) {
        struct task_status status;
        int code = task_read_status(*id, &status);
        if (code == -ENOENT || code == -ESRCH)
            return FAIL(error, ESRCH, "there is no %s %d", wants_process ? "process" : "thread",
                        *id);
        if (code < 0)
            return FAIL_SYSTEM(error, code, "cannot read /proc/%d/status", *id);
        TRY(add_id(target, wants_process ? status.pid : *id, error));
    }
    return 0;
}

static int poll_for_exit(struct target *target, pid_t id, bool is_process, tly_error *error)
{
    struct target_ending ending = {
        id, is_process ? descriptor_claim((int)syscall(SYS_pidfd_open, id, 0)) : -1};
    if (ARRAY_PUSH(&target->endings, ending))
        return 0;
    descriptor_close(&ending.fd);
    return FAIL_MEMORY(error);
}

int target_open(struct target *target, const struct target_spec *spec, tly_error *error)
{
    *target = (struct target){.spec = spec};
    TRY(choose_cpus(target, error));
    TRY(find_tasks(target, error));
    if (spec->kind == TARGET_CGROUP)
        TRY(cgroups_open(&target->cgroups, spec->cgroup, error));
    if (!spec->argv) {
        ARRAY_EACH (id, &target->ids)
            TRY(poll_for_exit(target, *id, spec->kind == TARGET_PROCESSES, error));
        return target_find_children(target, error);
    }
    TRY(target_find_children(target, error));
    TRY(launch_start(&target->launch, spec->argv, &spec->launch, error));
    /* A Ctrl-C from before the fork has reached only us. */
    target->interruption = interrupt_take().signal;
    if (target->interruption)
        kill(target->launch.pid, target->interruption);
    if (spec->kind == TARGET_COMMAND)
        TRY(add_id(target, target->launch.pid, error));
    return poll_for_exit(target, target->launch.pid, true, error);
}

void target_try_following(struct target *target)
{
    struct follower *follower;
    if (target->spec->kind != TARGET_COMMAND &&
        !follower_start(&follower, target->ids.items, target->ids.count, false, 0, NULL, 0,
                        &target->follow_refusal))
        follower_stop(follower, NULL);
}

int target_observe(struct target *target, const struct follow_observer *observer, tly_error *error)
{
    if (!target->ids.count)
        return FAIL(error, EINVAL, "threads can be followed only in a command, -p or -t");
    return ARRAY_PUSH(&target->observers, *observer) ? 0 : FAIL_MEMORY(error);
}

int target_follow(struct target *target, tly_error *error)
{
    if (target->follower || !target->observers.count)
        return 0;
    enum target_kind kind = target->spec->kind;
    target->follower_was_used = true;
    return follower_start(&target->follower, target->ids.items, target->ids.count,
                          kind == TARGET_PROCESSES, kind == TARGET_COMMAND ? target->launch.pid : 0,
                          target->observers.items, target->observers.count, error);
}

int target_start(struct target *target, tly_error *error)
{
    TRY(target_follow(target, error));
    target->started_ns = clock_now_ns();
    return target->launch.pid ? launch_release(&target->launch, target->spec->argv[0], error) : 0;
}

static bool has_ended(const struct target *target, const struct target_ending *ending)
{
    if (descriptor_is_ours(ending->fd))
        return poll(&(struct pollfd){ending->fd, POLLIN, 0}, 1, 0) > 0;
    struct task_status status;
    int code = task_read_status(ending->id, &status);
    if (code < 0 || !status.is_dead)
        return code == -ENOENT || code == -ESRCH;
    /* A process outlives its first thread. */
    AUTO(array_free) id_list threads = {0};
    if (target->launch.pid || target->spec->kind != TARGET_THREADS)
        task_list_threads(ending->id, &threads);
    return threads.count <= 1;
}

/* All must end, so it is enough to wait for one at a time. */
static bool has_all_ended(struct target *target)
{
    while (target->endings.count && has_ended(target, ARRAY_LAST(&target->endings)))
        descriptor_close(&target->endings.items[--target->endings.count].fd);
    return !target->endings.count && (target->launch.pid || target->ids.count);
}

/* True if the signal ends the measurement by itself. */
static bool take_interrupt(struct target *target)
{
    struct interrupt interrupt = interrupt_take();
    if (!interrupt.signal)
        return false;
    target->interruption = interrupt.signal;
    pid_t pid = target->launch.pid;
    if (!pid || target->launch.is_reaped)
        return !pid;
    if (!interrupt.from_terminal)
        kill(pid, interrupt.signal);
    else if (getpgid(pid) == pid) /* it began a group, as timeout does, which the key missed */
        killpg(pid, interrupt.signal);
    return false;
}

int target_wait(struct target *target, uint64_t deadline_ns, struct pollfd *fds, size_t fd_count,
                tly_error *error)
{
    enum {
        INTERRUPT,
        ENDING,
        OWN_FDS
    };
    AUTO_FREE struct pollfd *all = calloc(OWN_FDS + fd_count, sizeof *all);
    if (!all)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < fd_count; i++)
        all[OWN_FDS + i] = fds[i];
    for (bool is_over = target->ended_ns; !is_over;) {
        int ending =
            target->endings.count ? descriptor_checked(ARRAY_LAST(&target->endings)->fd) : -1;
        bool must_look = target->endings.count && ending < 0;
        all[INTERRUPT] = (struct pollfd){interrupt_fd(), POLLIN, 0};
        all[ENDING] = (struct pollfd){ending, POLLIN, 0};
        uint64_t now = clock_now_ns();
        uint64_t left = deadline_ns ? deadline_ns - MIN(now, deadline_ns) : UINT64_MAX;
        left = must_look ? MIN(left, LOOK_EVERY_NS) : left;
        struct timespec timeout = {(time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND)};
        int ready = ppoll(all, OWN_FDS + fd_count, left == UINT64_MAX ? NULL : &timeout, NULL);
        if (ready < 0 && errno != EINTR)
            return FAIL_SYSTEM(error, errno, "cannot wait for the target");
        for (size_t i = 0; i < fd_count; i++)
            fds[i].revents = all[OWN_FDS + i].revents;

        is_over = (all[INTERRUPT].revents && take_interrupt(target)) ||
                  ((all[ENDING].revents || must_look) && has_all_ended(target));
        if (!is_over && ready > !!all[INTERRUPT].revents + !!all[ENDING].revents)
            return TARGET_READY;
        if (!is_over && deadline_ns && clock_now_ns() >= deadline_ns)
            return TARGET_DEADLINE;
    }
    target->ended_ns = target->ended_ns ?: clock_now_ns();
    return TARGET_ENDED;
}

void target_await_background(struct target *target, bool (*is_running)(void *context),
                             void *context)
{
    if (target->spec->kind != TARGET_COMMAND || !is_running(context))
        return;
    uint64_t until_ns = clock_now_ns() + BACKGROUND_GRACE_NS;
    do {
        poll(NULL, 0, 1);
        target->has_background = is_running(context);
    } while (target->has_background && clock_now_ns() < until_ns);
    target->has_orphans |= !target->has_background;
}

void target_end(struct target *target)
{
    if (!target->launch.pid)
        target->ended_ns = target->ended_ns ?: clock_now_ns();
    else if (!target->launch.is_reaped)
        kill(target->launch.pid, SIGTERM);
}

int target_finish(struct target *target, tly_error *error)
{
    target->ended_ns = target->ended_ns ?: clock_now_ns();
    int code = target->follower ? follower_stop(TAKE(target->follower), error) : 0;
    target->observers.count = 0;
    struct launch *launch = &target->launch;
    if (launch->pid && (launch->report || launch->exec_failure || has_all_ended(target)))
        launch_reap(launch);
    return code;
}

int target_exit_status(const struct target *target)
{
    return launch_exit_status(&target->launch);
}

void target_close(struct target *target)
{
    if (!target->spec)
        return;
    target_finish(target, NULL);
    ARRAY_EACH (ending, &target->endings)
        descriptor_close(&ending->fd);
    launch_close(&target->launch);
    cgroups_close(&target->cgroups);
    array_free(&target->endings);
    array_free(&target->observers);
    array_free(&target->ids);
    target->spec = NULL;
}
