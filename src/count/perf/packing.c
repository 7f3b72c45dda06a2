/* Finding out which events fit on the counters together, and packing them into sets that do. */
#include "count/perf/packing.h"

enum {
    ALWAYS_FIT = 4 /* so many events are not worth the trials, which take 20 µs an event */
};

struct trial {
    struct plan *plan;
    const struct slot *slots;
    size_t count;
    bool has_opened, has_run;
};

static void *try_group(void *context)
{
    struct trial *trial = context;
    const struct target_site site = slot_trial_site(trial->slots);
    struct opening how = {&site, -1, .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fds[PLAN_MOST_IN_GROUP];
    size_t opened = 0;
    trial->has_opened = true;
    for (size_t i = 0; i < trial->count && trial->has_opened; i++) {
        struct slot member = trial->slots[i], alone = member;
        tly_status status;
        const char *reason;
        int fd = plan_open_slot(trial->plan, &member, &how, &status, &reason);
        if (fd >= 0) {
            fds[opened++] = fd;
            how.leader_fd = fds[0];
        } else if (opened) {
            /* If it is refused alone too, the group is not the cause. */
            fd = plan_open_slot(trial->plan, &alone, &(struct opening){&site, -1, true}, &status,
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
bool packing_can_run(struct plan *plan, const struct slot *slots, size_t count)
{
    struct trial trial = {plan, slots, count};
    try_group(&trial);
    if (trial.has_opened && !trial.has_run && slots->cpus && slots->part->is_core)
        return !cpus_run_on(slots->cpus, try_group, &trial) || trial.has_run;
    return trial.has_run;
}

/* Each core type has counters of its own, so only that of `like` is tried. Events in no set hold
 * theirs during every turn once the sets are settled, and pinned ones do anyway. */
static bool set_fits(struct plan *plan, unsigned set, const struct slot *like, bool is_extra)
{
    struct slot members[PLAN_MOST_IN_GROUP];
    size_t count = 0;
    ARRAY_EACH (slot, &plan->slots) {
        bool is_there = slot->set == set || slot->attr.pinned || (is_extra && !slot->set);
        if (!slot->part->is_core || !is_there || !slots_share_cpus(slot, like))
            continue;
        for (int copies = is_extra && slot == like ? 2 : 1; copies; copies--) {
            if (count == LENGTH_OF(members))
                return false;
            members[count] = *slot;
            members[count++].attr.pinned = 0;
        }
    }
    slots_order_group(members, count);
    return count < 2 || packing_can_run(plan, members, count);
}

bool packing_has_room(struct plan *plan, const struct slot *slot)
{
    for (unsigned set = 1; set <= plan->sets && slot->part->is_core; set++)
        if (!set_fits(plan, set, slot, true))
            return false;
    return true;
}

static bool try_set(struct plan *plan, size_t first, size_t end, unsigned set)
{
    struct slot *slots = plan->slots.items;
    for (size_t i = first; i < end; i++)
        slots[i].set = set;
    bool fits = true;
    for (size_t i = first; i < end && fits; i++) {
        size_t alike = first;
        while (alike < i &&
               !(slots[alike].part->is_core && slots_share_cpus(&slots[alike], &slots[i])))
            alike++;
        fits = alike < i || !slots[i].part->is_core || set_fits(plan, set, &slots[i], false);
    }
    for (size_t i = first; i < end && !fits; i++)
        slots[i].set = 0;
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

/* The slots from `first` on that are of one event, with the top-down shares that it leads, or, with
 * `by_group`, of one bundle. */
static size_t unit_end(const struct plan *plan, size_t first, bool by_group)
{
    const struct slot *slots = plan->slots.items;
    int bundle = slots[first].bundle;
    size_t end = first + 1;
    while (end < plan->slots.count &&
           (slots[end].event == slots[first].event ||
            (bundle && slots[end].bundle == bundle && (by_group || slots[end].follows_slots))))
        end++;
    return end;
}

static bool takes_turns(const struct plan *plan, size_t first, size_t end)
{
    bool has_counter = false;
    for (const struct slot *slot = &plan->slots.items[first]; slot < &plan->slots.items[end];
         slot++) {
        if (slot->attr.pinned || slot->attr.exclusive || slot->part->is_uncore)
            return false;
        has_counter |= slot->part->is_core;
    }
    return has_counter;
}

static void pack(struct plan *plan)
{
    for (size_t first = 0, end; first < plan->slots.count; first = end) {
        end = unit_end(plan, first, true);
        if (!takes_turns(plan, first, end) || place(plan, first, end))
            continue;
        for (size_t from = first, to; from < end; from = to) {
            to = unit_end(plan, from, false);
            if (takes_turns(plan, from, to))
                place(plan, from, to);
            for (size_t i = from; i < to; i++)
                plan->slots.items[i].has_left_group = true;
        }
    }
}

void packing_assign_sets(struct plan *plan)
{
    const struct turn_options *turns = &plan->options.turns;
    size_t on_counters = 0;
    ARRAY_EACH (slot, &plan->slots) {
        on_counters += slot->part->is_core &&
                       slot->part == plan->events->events.items[slot->event].parts.items;
        slot->set = turns->set_of ? turns->set_of[slot->event] : 0;
        plan->sets = MAX(plan->sets, slot->set);
    }
    if (!turns->set_of && turns->mode != TURNS_BY_KERNEL &&
        on_counters > (turns->mode == TURNS_NONE ? 1 : ALWAYS_FIT))
        pack(plan);
    if (plan->sets < 2) {
        plan->sets = 0;
        ARRAY_EACH (slot, &plan->slots)
            slot->set = 0;
    }
    plan->current_set = turns->mode == TURNS_NONE ? turns->only_set : 1;
}
