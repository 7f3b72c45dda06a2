#include "count/perf/plan.h"

#include "base/scope.h"
#include "count/perf/packing.h"

#include <string.h>

static bool spec_is_hardware(const struct plan *plan, const struct counter_spec *spec)
{
    return plan->events->events.items[spec->event].source == TLY_SOURCE_HARDWARE;
}

bool specs_share_cpus(const struct counter_spec *a, const struct counter_spec *b)
{
    return a->cpus && b->cpus ? !memcmp(a->cpus, b->cpus, sizeof *a->cpus) : a->cpus == b->cpus;
}

struct attach_point spec_trial_point(const struct counter_spec *spec)
{
    if (spec->part->is_uncore)
        return (struct attach_point){.pid = -1, .tid = -1, .cpu = cpus_next(spec->cpus, -1)};
    return (struct attach_point){.cpu = -1};
}

static bool covers(const struct cpus *cpus, const struct cpus *online)
{
    CPUS_EACH (cpu, online)
        if (!cpus_has(cpus, cpu))
            return false;
    return true;
}

void plan_add_note(struct plan *plan, const char **reason, const char *note)
{
    *reason = reason_join(&plan->reasons, *reason, note);
}

static bool may_borrow_time(const struct plan *plan, const struct event *event)
{
    return plan->options.has_many_instances && event->meaning == EVENT_TASK_CLOCK &&
           !event->names_modes && !event->group;
}

static enum topdown_role topdown_role_of(const struct event *event)
{
    enum topdown_role role = TOPDOWN_NONE;
    ARRAY_EACH (part, &event->parts)
        role = MAX(role, part->topdown);
    return role;
}

static unsigned modes_of(const struct event *event)
{
    const struct perf_event_attr *attr = &event->parts.items->attr;
    return attr->exclude_user << 1 | attr->exclude_kernel;
}

/* Top-down events count in their leader's modes, whatever their own. So those of a kind are bundled
 * without a {group}, and those that differ from the first of their {group} leave it. */
static int bundle_of(const struct plan *plan, size_t index)
{
    const struct event *event = &plan->events->events.items[index];
    if (!topdown_role_of(event))
        return event->group;
    const struct event *first = plan->events->events.items;
    while (first->group != event->group || !topdown_role_of(first))
        first++;
    if (event->group && modes_of(first) == modes_of(event))
        return event->group;
    const unsigned *set_of = plan->options.multiplexing.set_of;
    return ~(int)((set_of ? set_of[index] << 2 : 0) | modes_of(event));
}

static bool push_spec(struct plan *plan, struct counter_spec spec)
{
    bool needs_topdown_leader = spec.topdown == TOPDOWN_SHARE;
    for (size_t i = plan->specs.count;
         needs_topdown_leader && i-- && plan->specs.items[i].bundle == spec.bundle;)
        needs_topdown_leader = plan->specs.items[i].topdown != TOPDOWN_SLOTS;
    struct counter_spec topdown_leader = spec;
    topdown_leader.is_topdown_leader = true;
    topdown_leader.topdown = TOPDOWN_SLOTS;
    topdown_leader.attr.config = TOPDOWN_SLOTS_CONFIG;
    return (!needs_topdown_leader || ARRAY_PUSH(&plan->specs, topdown_leader)) &&
           ARRAY_PUSH(&plan->specs, spec);
}

static int add_specs(struct plan *plan, size_t index, struct cpus *online, tly_error *error)
{
    const struct event *event = &plan->events->events.items[index];
    size_t first = plan->specs.count;
    struct cpus reached = {0};
    ARRAY_EACH (part, &event->parts) {
        struct counter_spec spec = {index,
                                    part,
                                    .attr = part->attr,
                                    .bundle = bundle_of(plan, index),
                                    .topdown = part->topdown,
                                    .has_topdown_metric = topdown_role_of(event) == TOPDOWN_SHARE,
                                    .may_borrow_time = may_borrow_time(plan, event),
                                    .status = TLY_COUNTED};
        if (part->cpus && !cpus_count(online))
            TRY(cpus_online(online, error));
        if (part->cpus && (part->is_uncore || !covers(part->cpus, online)))
            spec.cpus = part->cpus;
        if (part->cpus)
            CPUS_EACH (cpu, part->cpus)
                cpus_add(&reached, cpu);
        if (part->is_uncore)
            spec.reason = "counts all that the machine does, not the target alone";
        if (event->note)
            plan_add_note(plan, &spec.reason, event->note);
        if (!push_spec(plan, spec))
            return FAIL_MEMORY(error);
    }
    for (size_t i = first; i < plan->specs.count; i++) {
        struct counter_spec *spec = &plan->specs.items[i];
        if (spec->cpus && !spec->part->is_uncore && !covers(&reached, online)) {
            plan->needs_each_cpu = spec->covers_some_cores = true;
            plan_add_note(plan, &spec->reason,
                          "covers only the time spent on the core type that has this event");
        }
    }
    return 0;
}

/* Adds the event, and with it the rest of its bundle, top-down events first. */
static int add_bundle(struct plan *plan, size_t first, struct cpus *online, tly_error *error)
{
    int bundle = bundle_of(plan, first);
    if (!bundle)
        return add_specs(plan, first, online, error);
    ARRAY_EACH (spec, &plan->specs)
        if (spec->bundle == bundle)
            return 0;
    const struct event *events = plan->events->events.items;
    for (int role = TOPDOWN_SLOTS; role >= TOPDOWN_NONE; role--)
        for (size_t i = first; i < plan->events->events.count; i++)
            if ((int)topdown_role_of(&events[i]) == role && bundle_of(plan, i) == bundle)
                TRY(add_specs(plan, i, online, error));
    return 0;
}

void specs_order_group(struct counter_spec *specs, size_t count)
{
    for (size_t next = 1; next < count; next++)
        for (size_t i = next; i && specs[i].topdown > specs[i - 1].topdown; i--)
            specs[i] = EXCHANGE(specs[i - 1], specs[i]);
    /* The kernel takes these from the leader, and the user's may have lost that place. */
    for (size_t i = 1; i < count; i++) {
        specs->attr.pinned |= specs[i].attr.pinned;
        specs->attr.exclusive |= specs[i].attr.exclusive;
    }
}

/* Events that are not inherited are read with one call for each group, so ungrouped ones are
 * grouped too, as are software events on many instances, where each start interrupts another CPU. A
 * hardware group is only ever scheduled whole, so software stays out of those. */
static bool belong_together(const struct plan *plan, const struct counter_spec *a,
                            const struct counter_spec *b)
{
    if (a->set != b->set || !specs_share_cpus(a, b) || a->part->is_uncore != b->part->is_uncore ||
        (a->part->is_uncore && a->attr.type != b->attr.type))
        return false;
    /* A set that was seen to run is switched with one call. */
    if (a->set && !a->cpus && !plan->options.multiplexing.set_of)
        return true;
    if (a->bundle != b->bundle)
        return false;
    if (a->has_left_group)
        return a->topdown == TOPDOWN_SLOTS && b->topdown == TOPDOWN_SHARE;
    if (a->bundle)
        return true;
    bool starts_as_one = plan->options.has_many_instances && a->attr.type == PERF_TYPE_SOFTWARE &&
                         b->attr.type == PERF_TYPE_SOFTWARE;
    return (!plan->options.inherits || starts_as_one) && !a->cpus && !a->attr.pinned &&
           !b->attr.pinned && !a->attr.exclusive && !b->attr.exclusive &&
           (a->part->is_core ? b->part->is_core
                             : !spec_is_hardware(plan, a) && !spec_is_hardware(plan, b));
}

static void settle_group(struct plan *plan, size_t first, size_t end)
{
    struct counter_spec *specs = plan->specs.items;
    specs_order_group(&specs[first], end - first);
    size_t on_hardware = 0;
    for (size_t i = first; i < end; i++)
        on_hardware += spec_is_hardware(plan, &specs[i]);
    bool fits = end - first <= PLAN_MOST_IN_GROUP &&
                (on_hardware < 2 || packing_can_run(plan, &specs[first], end - first));
    plan->has_split_group |= !fits;
    for (size_t i = first; i < end; i++) {
        bool stays = i > first && (fits || specs[i].topdown == TOPDOWN_SHARE);
        specs[i].group = stays ? specs[i - 1].group : i;
        specs[i].can_multiplex =
            specs[i].set || (fits ? on_hardware > 0 : spec_is_hardware(plan, &specs[i]));
        if ((!fits || specs[i].has_left_group) && plan->events->events.items[specs[i].event].group)
            plan_add_note(plan, &specs[i].reason,
                          "its group needs more counters than are free, so the group was split");
    }
}

static void form_groups(struct plan *plan)
{
    struct counter_spec *specs = plan->specs.items;
    for (size_t first = 0, end; first < plan->specs.count; first = end) {
        end = first + 1;
        for (size_t i = end; i < plan->specs.count; i++) {
            if (!belong_together(plan, &specs[first], &specs[i]))
                continue;
            struct counter_spec member = specs[i];
            memmove(&specs[end + 1], &specs[end], (i - end) * sizeof *specs);
            specs[end++] = member;
        }
        settle_group(plan, first, end);
    }
}

int plan_make(struct plan *plan, const struct event_list *events, struct plan_options options,
              tly_error *error)
{
    *plan = (struct plan){.events = events, .options = options};
    struct cpus online = {0};
    /* A borrower comes after those that can lend. */
    for (int borrows = 0; borrows < 2; borrows++)
        for (size_t i = 0; i < events->events.count; i++)
            if (may_borrow_time(plan, &events->events.items[i]) == borrows)
                TRY(add_bundle(plan, i, &online, error));
    packing_assign_sets(plan);
    form_groups(plan);
    ARRAY_EACH (spec, &plan->specs)
        if (plan->sets && options.multiplexing.mode != MULTIPLEX_NONE &&
            events->events.items[spec->event].meaning == EVENT_CONTEXT_SWITCHES)
            plan_add_note(plan, &spec->reason,
                          "each change of event set adds one if Tallyho shares the target's CPU; "
                          "--rerun avoids that");
    return 0;
}

bool plan_was_refused(const struct plan *plan, size_t event)
{
    ARRAY_EACH (spec, &plan->specs)
        if (spec->event == event)
            return spec->status == TLY_DENIED || spec->status == TLY_UNSUPPORTED;
    return false;
}

void plan_free(struct plan *plan)
{
    array_free(&plan->specs);
    intern_free(&plan->reasons);
}
