#include "count/perf/instance.h"

#include "base/scope.h"

static bool belongs_on(const struct instance *instance, const struct counter_spec *spec)
{
    return spec->part->is_uncore == instance->is_uncore &&
           (!spec->cpus || instance->where.cpu < 0 || cpus_has(spec->cpus, instance->where.cpu));
}

static bool is_out_of_room(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

enum {
    GROUP_MAY_HAVE_MOVED = 1
};

static int open_counters(struct instance *instance, struct plan *plan,
                         struct instance_options options, bool may_move, tly_error *error)
{
    /* An inherited group is taken apart while a child exits, so its members are read one by one. */
    struct opening how = {&instance->where,
                          -1,
                          true,
                          options.starts_at_exec,
                          instance->inherits,
                          WITH_TIMES | (instance->inherits ? 0 : PERF_FORMAT_GROUP)};
    struct counter *leader = NULL;
    bool needs_clock = false;
    for (size_t i = 0; i < plan->specs.count; i++) {
        struct counter_spec *spec = &plan->specs.items[i];
        struct counter *counter = &instance->counters[i];
        leader = spec->group == i ? NULL : leader;
        counter->is_present = belongs_on(instance, spec);
        counter->borrows_time = leader && spec->may_borrow_time && !spec->can_multiplex;
        if (!counter->is_present || counter->borrows_time)
            continue;
        how.leader_fd = leader ? leader->fd : -1;
        how.starts_at_exec = options.starts_at_exec && spec_is_scheduled(plan, spec);
        struct counter_spec before = *spec;
        int fd = plan_open_spec(plan, spec, &how, &counter->status, &counter->reason);
        if ((fd == -EINVAL || fd == -ENODEV) && leader && may_move) {
            *spec = before;
            return GROUP_MAY_HAVE_MOVED;
        }
        if (fd == -ESRCH)
            return FAIL(error, ESRCH, "thread %d has ended", instance->where.tid);
        if (is_out_of_room(fd) && options.must_have_room)
            return FAIL(error, fd, "%s", counter->reason);
        if (fd < 0)
            continue;
        counter->fd = fd;
        leader = leader ?: counter;
        leader->leads = true;
        leader->members++;
        needs_clock |= spec->set || (spec->can_multiplex && instance->where.tid >= 0);
    }
    how.leader_fd = -1;
    how.starts_at_exec = options.starts_at_exec;
    how.read_format = WITH_TIMES;
    instance->clock_fd = needs_clock ? plan_open_clock(&how) : -1;
    if (needs_clock && instance->clock_fd < 0)
        return FAIL_SYSTEM(error, instance->clock_fd, "cannot open a counter");
    return 0;
}

static int try_instance(struct instance **opened, struct plan *plan,
                        const struct attach_point *where, struct instance_options options,
                        bool has_uninherited, tly_error *error)
{
    struct instance *instance =
        calloc(1, sizeof *instance + plan->specs.count * sizeof *instance->counters);
    if (!instance)
        return FAIL_MEMORY(error);
    instance->where = *where;
    instance->is_uncore = options.is_uncore;
    instance->starts_at_exec = options.starts_at_exec;
    instance->inherits = plan->options.inherits && where->pid >= 0;
    instance->clock_fd = -1;
    for (size_t i = 0; i < plan->specs.count; i++)
        instance->counters[i].fd = -1;
    int code =
        open_counters(instance, plan, options, instance->inherits && !has_uninherited, error);
    if (code)
        instance_close(instance, plan);
    *opened = code ? NULL : instance;
    return code;
}

/* A thread that forks may swap its events for its child's copies, and then no member can join their
 * leader. While it has an event that is not inherited, the kernel makes no such swap. */
int instance_open(struct instance **opened, struct plan *plan, const struct attach_point *where,
                  struct instance_options options, tly_error *error)
{
    int code = try_instance(opened, plan, where, options, false, error);
    if (code != GROUP_MAY_HAVE_MOVED)
        return code;
    int uninherited = plan_open_clock(&(struct opening){where, -1, .is_disabled = true});
    code = try_instance(opened, plan, where, options, true, error);
    if (uninherited >= 0)
        kernel_perf_close(uninherited);
    return code;
}

/* The clock starts last and stops first, so that it never makes a full count look like a part. */
int instance_switch(const struct instance *instance, const struct plan *plan, bool is_on)
{
    unsigned long request = is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    if (!is_on && instance->clock_fd >= 0)
        TRY(kernel_perf_ioctl(instance->clock_fd, request, 0));
    /* Hardware starts after software and stops before it, to count as little of ours as it can. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < plan->specs.count; i++)
            if (instance->counters[i].leads && instance->counters[i].fd >= 0 &&
                plan->specs.items[i].can_multiplex == (pass == is_on) &&
                spec_is_scheduled(plan, &plan->specs.items[i]))
                TRY(kernel_perf_ioctl(instance->counters[i].fd, request, 0));
    if (is_on && instance->clock_fd >= 0)
        TRY(kernel_perf_ioctl(instance->clock_fd, request, 0));
    return 0;
}

int instance_change_set(const struct instance *instance, const struct plan *plan,
                        unsigned ending_set)
{
    for (int is_on = 0; is_on < 2; is_on++)
        for (size_t i = 0; i < plan->specs.count; i++)
            if (instance->counters[i].leads && instance->counters[i].fd >= 0 &&
                plan->specs.items[i].set == (is_on ? plan->current_set : ending_set))
                TRY(kernel_perf_ioctl(instance->counters[i].fd,
                                      is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0));
    return 0;
}

static void close_counters(struct instance *instance, const struct plan *plan)
{
    /* Members first: the kernel would schedule each anew if its leader went before it. */
    for (size_t i = plan->specs.count; i-- > 0;)
        if (instance->counters[i].fd >= 0)
            kernel_perf_close(TAKE_FD(instance->counters[i].fd));
    if (instance->clock_fd >= 0)
        kernel_perf_close(TAKE_FD(instance->clock_fd));
}

void instance_retire(struct instance *instance, const struct plan *plan)
{
    instance_read(instance, plan, NULL, NULL);
    close_counters(instance, plan);
    instance->is_retired = true;
}

void instance_close(struct instance *instance, const struct plan *plan)
{
    if (instance)
        close_counters(instance, plan);
    free(instance);
}
