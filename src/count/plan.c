#include "count/plan.h"

#include "base/scope.h"

#include <string.h>

static bool is_hardware(const struct plan *plan, const struct slot *slot)
{
    return plan->events->events.items[slot->event].source == TLY_SOURCE_HARDWARE;
}

static bool covers(const struct cpus *cpus, const struct cpus *online)
{
    CPUS_EACH (cpu, online)
        if (!cpus_has(cpus, cpu))
            return false;
    return true;
}

static void add_note(struct plan *plan, struct slot *slot, const char *note)
{
    slot->reason =
        slot->reason ? intern_format(&plan->reasons, "%s; %s", slot->reason, note) ?: note : note;
}

static int add_slots(struct plan *plan, size_t index, struct cpus *online, tly_error *error)
{
    const struct event *event = &plan->events->events.items[index];
    size_t first = plan->slots.count;
    struct cpus reached = {0};
    ARRAY_EACH (part, &event->parts) {
        struct slot slot = {index, part, .attr = part->attr, .status = TLY_COUNTED};
        if (part->cpus && !cpus_count(online))
            TRY(cpus_online(online, error));
        if (part->cpus && (part->is_uncore || !covers(part->cpus, online)))
            slot.cpus = part->cpus;
        if (part->cpus)
            CPUS_EACH (cpu, part->cpus)
                cpus_add(&reached, cpu);
        if (part->is_uncore)
            slot.reason = "counts all that the machine does, not the target alone";
        if (!ARRAY_PUSH(&plan->slots, slot))
            return FAIL_MEMORY(error);
    }
    for (size_t i = first; i < plan->slots.count; i++) {
        struct slot *slot = &plan->slots.items[i];
        if (slot->cpus && !slot->part->is_uncore && !covers(&reached, online)) {
            plan->needs_each_cpu = slot->covers_some_cores = true;
            add_note(plan, slot, "covers only the time spent on the core type that has this event");
        }
    }
    return 0;
}

/* Events that are not inherited are read with one call for each group, so ungrouped ones are
 * grouped too. A hardware group is only ever scheduled whole, so software stays out of those. */
static bool belong_together(const struct plan *plan, const struct slot *a, const struct slot *b)
{
    const struct event *events = plan->events->events.items;
    if (events[a->event].group != events[b->event].group || !a->cpus != !b->cpus ||
        a->part->is_uncore != b->part->is_uncore ||
        (a->cpus && memcmp(a->cpus, b->cpus, sizeof *a->cpus) != 0) ||
        (a->part->is_uncore && a->attr.type != b->attr.type))
        return false;
    if (events[a->event].group)
        return true;
    return !plan->options.inherits && !a->cpus && !a->attr.pinned && !b->attr.pinned &&
           !a->attr.exclusive && !b->attr.exclusive && is_hardware(plan, a) == is_hardware(plan, b);
}

/* The kernel takes some groups that it can never schedule: on arm64 if the leader is disabled, and
 * anywhere if a pinned event holds a counter. Only running the group tells. */
static bool can_run_together(struct plan *plan, struct slot *slots, size_t count)
{
    static const struct target_site self = {.cpu = -1};
    struct opening how = {&self, -1, .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fds[PLAN_MOST_IN_GROUP];
    size_t opened = 0;
    bool fits = true;
    for (size_t i = 0; i < count && fits; i++) {
        struct slot trial = slots[i], alone = slots[i];
        tly_status status;
        const char *reason;
        int fd = plan_open_slot(plan, &trial, &how, &status, &reason);
        if (fd >= 0) {
            fds[opened++] = fd;
            how.leader_fd = fds[0];
        } else if (opened) {
            /* If it is refused alone too, the group is not the cause. */
            fd = plan_open_slot(plan, &alone, &(struct opening){&self, -1, true}, &status, &reason);
            fits = fd < 0;
            if (fd >= 0)
                kernel_perf_close(fd);
        }
    }
    uint64_t value_and_time[2];
    bool may_be_elsewhere = slots->cpus; /* this thread could be on the other core type */
    if (fits && opened > 1 && !may_be_elsewhere)
        fits = kernel_perf_read(fds[opened - 1], value_and_time, sizeof value_and_time) > 0 &&
               value_and_time[1];
    while (opened)
        kernel_perf_close(fds[--opened]);
    return fits;
}

static void settle_group(struct plan *plan, size_t first, size_t end)
{
    struct slot *slots = plan->slots.items;
    size_t on_hardware = 0;
    for (size_t i = first; i < end; i++)
        on_hardware += is_hardware(plan, &slots[i]);
    bool fits =
        end - first <= PLAN_MOST_IN_GROUP && (on_hardware < 2 || slots[first].part->is_uncore ||
                                              can_run_together(plan, &slots[first], end - first));
    plan->has_split_group |= !fits;
    for (size_t i = first; i < end; i++) {
        slots[i].group = fits ? first : i;
        slots[i].can_multiplex = fits ? on_hardware > 0 : is_hardware(plan, &slots[i]);
        if (!fits && plan->events->events.items[slots[i].event].group)
            add_note(plan, &slots[i],
                     "its group needs more counters than are free, so the group was split");
    }
}

static void form_groups(struct plan *plan)
{
    struct slot *slots = plan->slots.items;
    for (size_t first = 0, end; first < plan->slots.count; first = end) {
        end = first + 1;
        for (size_t i = end; i < plan->slots.count; i++) {
            if (!belong_together(plan, &slots[first], &slots[i]))
                continue;
            struct slot member = slots[i];
            memmove(&slots[end + 1], &slots[end], (i - end) * sizeof *slots);
            slots[end++] = member;
        }
        settle_group(plan, first, end);
    }
}

int plan_make(struct plan *plan, const struct event_list *events, const bool *wanted,
              struct plan_options options, tly_error *error)
{
    *plan = (struct plan){.events = events, .options = options};
    struct cpus online = {0};
    for (size_t i = 0; i < events->events.count; i++)
        if (wanted[i])
            TRY(add_slots(plan, i, &online, error));
    form_groups(plan);
    return 0;
}

bool plan_was_refused(const struct plan *plan, size_t event)
{
    ARRAY_EACH (slot, &plan->slots)
        if (slot->event == event)
            return slot->status == TLY_DENIED || slot->status == TLY_UNSUPPORTED;
    return false;
}

void plan_free(struct plan *plan)
{
    array_free(&plan->slots);
    intern_free(&plan->reasons);
}
