/* Finding out which events fit on the counters together, and packing them into sets that do. */
#include "count/perf/packing.h"

enum {
    ALWAYS_FIT = 4 /* so many events are not worth the trials, which take 20 µs an event */
};

struct trial {
    struct plan *plan;
    const struct counter_spec *specs;
    size_t count;
    bool has_opened, has_run;
};

static void *try_group(void *context)
{
    struct trial *trial = context;
    const struct attach_point where = spec_trial_point(trial->specs);
    struct opening how = {&where, -1, .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fds[PLAN_MOST_IN_GROUP];
    size_t opened = 0;
    trial->has_opened = true;
    for (size_t i = 0; i < trial->count && trial->has_opened; i++) {
        struct counter_spec member = trial->specs[i], alone = member;
        tly_status status;
        const char *reason;
        int fd = plan_open_spec(trial->plan, &member, &how, &status, &reason);
        if (fd >= 0) {
            fds[opened++] = fd;
            how.leader_fd = fds[0];
        } else if (opened) {
            /* If it is refused alone too, the group is not the cause. */
            fd = plan_open_spec(trial->plan, &alone, &(struct opening){&where, -1, true}, &status,
                                &reason);
            trial->has_opened = fd < 0;
            if (fd >= 0)
                kernel_perf_close(fd);
        }
    }
    uint64_t value_and_time[2];
    trial->has_run =
        trial->has_opened && (opened < 2 || (kernel_perf_read(fds[opened - 1], value_and_time,
                                                              sizeof value_and_time) > 0 &&
                                             value_and_time[1]));
    while (opened)
        kernel_perf_close(fds[--opened]);
    return NULL;
}

/* The kernel takes some groups that it can never schedule: on arm64 if the leader is disabled, and
 * anywhere if a pinned event, such as the NMI watchdog's, holds a counter. Only running the group
 * tells, and on a hybrid CPU only running it on its own core type. */
bool packing_can_run(struct plan *plan, const struct counter_spec *specs, size_t count)
{
    struct trial trial = {plan, specs, count};
    try_group(&trial);
    if (trial.has_opened && !trial.has_run && specs->cpus && specs->part->is_core)
        return !cpus_run_on(specs->cpus, try_group, &trial) || trial.has_run;
    return trial.has_run;
}

/* Each core type has counters of its own, so only that of `like` is tried. Events in no set hold
 * theirs during every time slice once the sets are settled, and pinned ones do anyway. */
static bool set_fits(struct plan *plan, unsigned set, const struct counter_spec *like,
                     bool is_extra)
{
    struct counter_spec members[PLAN_MOST_IN_GROUP];
    size_t count = 0;
    ARRAY_EACH (spec, &plan->specs) {
        bool is_there = spec->set == set || spec->attr.pinned || (is_extra && !spec->set);
        if (!spec->part->is_core || !is_there || !specs_share_cpus(spec, like))
            continue;
        for (int copies = is_extra && spec == like ? 2 : 1; copies; copies--) {
            if (count == LENGTH_OF(members))
                return false;
            members[count] = *spec;
            members[count++].attr.pinned = 0;
        }
    }
    specs_order_group(members, count);
    return count < 2 || packing_can_run(plan, members, count);
}

bool packing_has_room(struct plan *plan, const struct counter_spec *spec)
{
    for (unsigned set = 1; set <= plan->sets && spec->part->is_core; set++)
        if (!set_fits(plan, set, spec, true))
            return false;
    return true;
}

static bool try_set(struct plan *plan, size_t first, size_t end, unsigned set)
{
    struct counter_spec *specs = plan->specs.items;
    for (size_t i = first; i < end; i++)
        specs[i].set = set;
    bool fits = true;
    for (size_t i = first; i < end && fits; i++) {
        size_t alike = first;
        while (alike < i &&
               !(specs[alike].part->is_core && specs_share_cpus(&specs[alike], &specs[i])))
            alike++;
        fits = alike < i || !specs[i].part->is_core || set_fits(plan, set, &specs[i], false);
    }
    for (size_t i = first; i < end && !fits; i++)
        specs[i].set = 0;
    return fits;
}

/* Only the latest sets are tried: the older ones are full, and trials would grow as the square. */
static bool place(struct plan *plan, size_t first, size_t end)
{
    for (unsigned set = MAX(plan->sets, 3) - 2; set <= plan->sets + 1; set++) {
        if (try_set(plan, first, end, set)) {
            plan->sets = MAX(plan->sets, set);
            return true;
        }
    }
    return false;
}

/* The specs from `first` on that are of one event, with the top-down shares that it leads, or, with
 * `by_group`, of one bundle. */
static size_t unit_end(const struct plan *plan, size_t first, bool by_group)
{
    const struct counter_spec *specs = plan->specs.items;
    int bundle = specs[first].bundle;
    size_t end = first + 1;
    while (end < plan->specs.count &&
           (specs[end].event == specs[first].event ||
            (bundle && specs[end].bundle == bundle && (by_group || specs[end].has_topdown_metric))))
        end++;
    return end;
}

static bool is_multiplexed(const struct plan *plan, size_t first, size_t end)
{
    bool has_counter = false;
    for (const struct counter_spec *spec = &plan->specs.items[first];
         spec < &plan->specs.items[end]; spec++) {
        if (spec->attr.pinned || spec->attr.exclusive || spec->part->is_uncore)
            return false;
        has_counter |= spec->part->is_core;
    }
    return has_counter;
}

static void pack(struct plan *plan)
{
    for (size_t first = 0, end; first < plan->specs.count; first = end) {
        end = unit_end(plan, first, true);
        if (!is_multiplexed(plan, first, end) || place(plan, first, end))
            continue;
        for (size_t from = first, to; from < end; from = to) {
            to = unit_end(plan, from, false);
            if (is_multiplexed(plan, from, to))
                place(plan, from, to);
            for (size_t i = from; i < to; i++)
                plan->specs.items[i].has_left_group = true;
        }
    }
}

void packing_assign_sets(struct plan *plan)
{
    const struct multiplex_options *multiplexing = &plan->options.multiplexing;
    size_t on_counters = 0;
    ARRAY_EACH (spec, &plan->specs) {
        on_counters += spec->part->is_core &&
                       spec->part == plan->events->events.items[spec->event].parts.items;
        spec->set = multiplexing->set_of ? multiplexing->set_of[spec->event] : 0;
        plan->sets = MAX(plan->sets, spec->set);
    }
    if (!multiplexing->set_of && multiplexing->mode != MULTIPLEX_BY_KERNEL &&
        on_counters > (multiplexing->mode == MULTIPLEX_NONE ? 1 : ALWAYS_FIT))
        pack(plan);
    if (plan->sets < 2) {
        plan->sets = 0;
        ARRAY_EACH (spec, &plan->specs)
            spec->set = 0;
    }
    plan->current_set = multiplexing->mode == MULTIPLEX_NONE ? multiplexing->only_set : 1;
}
