#include "count/perf/instance.h"

#include "base/scope.h"

static bool belongs_on(const struct site *site, const struct slot *slot)
{
    return slot->part->is_uncore == site->is_uncore &&
           (!slot->cpus || site->where.cpu < 0 || cpus_has(slot->cpus, site->where.cpu));
}

static bool is_out_of_room(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

enum {
    GROUP_MAY_HAVE_MOVED = 1
};

static int open_counters(struct site *site, struct plan *plan, struct site_options options,
                         bool may_move, tly_error *error)
{
    /* An inherited group is taken apart while a child exits, so its members are read one by one. */
    struct opening how = {&site->where,   -1,
                          true,           options.starts_at_exec,
                          site->inherits, WITH_TIMES | (site->inherits ? 0 : PERF_FORMAT_GROUP)};
    struct counter *leader = NULL;
    bool needs_clock = false;
    for (size_t i = 0; i < plan->slots.count; i++) {
        struct slot *slot = &plan->slots.items[i];
        struct counter *counter = &site->counters[i];
        leader = slot->group == i ? NULL : leader;
        counter->is_present = belongs_on(site, slot);
        counter->borrows_time = leader && slot->may_borrow_time && !slot->can_multiplex;
        if (!counter->is_present || counter->borrows_time)
            continue;
        how.leader_fd = leader ? leader->fd : -1;
        how.starts_at_exec = options.starts_at_exec && slot_has_turn(plan, slot);
        struct slot before = *slot;
        int fd = plan_open_slot(plan, slot, &how, &counter->status, &counter->reason);
        if ((fd == -EINVAL || fd == -ENODEV) && leader && may_move) {
            *slot = before;
            return GROUP_MAY_HAVE_MOVED;
        }
        if (fd == -ESRCH)
            return FAIL(error, ESRCH, "thread %d has ended", site->where.tid);
        if (is_out_of_room(fd) && options.must_have_room)
            return FAIL(error, fd, "%s", counter->reason);
        if (fd < 0)
            continue;
        counter->fd = fd;
        leader = leader ?: counter;
        leader->leads = true;
        leader->members++;
        needs_clock |= slot->set || (slot->can_multiplex && site->where.tid >= 0);
    }
    how.leader_fd = -1;
    how.starts_at_exec = options.starts_at_exec;
    how.read_format = WITH_TIMES;
    site->clock_fd = needs_clock ? plan_open_clock(plan, &how) : -1;
    if (needs_clock && site->clock_fd < 0)
        return FAIL_SYSTEM(error, site->clock_fd, "cannot open a counter");
    return 0;
}

static int try_site(struct site **opened, struct plan *plan, const struct target_site *where,
                    struct site_options options, bool is_anchored, tly_error *error)
{
    struct site *site = calloc(1, sizeof *site + plan->slots.count * sizeof *site->counters);
    if (!site)
        return FAIL_MEMORY(error);
    site->where = *where;
    site->is_uncore = options.is_uncore;
    site->starts_at_exec = options.starts_at_exec;
    site->inherits = plan->options.inherits && where->pid >= 0;
    site->clock_fd = -1;
    for (size_t i = 0; i < plan->slots.count; i++)
        site->counters[i].fd = -1;
    int code = open_counters(site, plan, options, site->inherits && !is_anchored, error);
    if (code)
        site_close(site, plan);
    *opened = code ? NULL : site;
    return code;
}

/* A thread that forks may swap its events for its child's copies, and then no member can join their
 * leader. While it has an event that is not inherited, the kernel makes no such swap. */
int site_open(struct site **opened, struct plan *plan, const struct target_site *where,
              struct site_options options, tly_error *error)
{
    int code = try_site(opened, plan, where, options, false, error);
    if (code != GROUP_MAY_HAVE_MOVED)
        return code;
    int anchor = plan_open_clock(plan, &(struct opening){where, -1, .is_disabled = true});
    code = try_site(opened, plan, where, options, true, error);
    if (anchor >= 0)
        kernel_perf_close(anchor);
    return code;
}

/* The clock starts last and stops first, so that it never makes a full count look like a part. */
int site_switch(const struct site *site, const struct plan *plan, bool is_on)
{
    unsigned long request = is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    if (!is_on && site->clock_fd >= 0)
        TRY(kernel_perf_ioctl(site->clock_fd, request, 0));
    /* Hardware starts after software and stops before it, to count as little of ours as it can. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < plan->slots.count; i++)
            if (site->counters[i].leads && site->counters[i].fd >= 0 &&
                plan->slots.items[i].can_multiplex == (pass == is_on) &&
                slot_has_turn(plan, &plan->slots.items[i]))
                TRY(kernel_perf_ioctl(site->counters[i].fd, request, 0));
    if (is_on && site->clock_fd >= 0)
        TRY(kernel_perf_ioctl(site->clock_fd, request, 0));
    return 0;
}

int site_change_turn(const struct site *site, const struct plan *plan, unsigned ending_set)
{
    for (int is_on = 0; is_on < 2; is_on++)
        for (size_t i = 0; i < plan->slots.count; i++)
            if (site->counters[i].leads && site->counters[i].fd >= 0 &&
                plan->slots.items[i].set == (is_on ? plan->current_set : ending_set))
                TRY(kernel_perf_ioctl(site->counters[i].fd,
                                      is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0));
    return 0;
}

static void close_counters(struct site *site, const struct plan *plan)
{
    /* Members first: the kernel would schedule each anew if its leader went before it. */
    for (size_t i = plan->slots.count; i-- > 0;)
        if (site->counters[i].fd >= 0)
            kernel_perf_close(TAKE_FD(site->counters[i].fd));
    if (site->clock_fd >= 0)
        kernel_perf_close(TAKE_FD(site->clock_fd));
}

void site_retire(struct site *site, const struct plan *plan)
{
    site_read(site, plan, NULL, NULL);
    close_counters(site, plan);
    site->is_retired = true;
}

void site_close(struct site *site, const struct plan *plan)
{
    if (site)
        close_counters(site, plan);
    free(site);
}
