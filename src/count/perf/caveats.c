#include "count/perf/caveats.h"

#include "count/perf/drop_detector.h"
#include "count/result/ratio.h"
#include "count/rusage.h"

static void qualify(const struct caveats *caveats, struct plan *plan, const struct target *target,
                    struct subtotal *subtotal)
{
    if (subtotal->status != TLY_COUNTED)
        return;
    enum event_meaning meaning = plan->events->events.items[subtotal->event].meaning;
    if (caveats->unfollowed_note)
        plan_add_note(plan, &subtotal->reason, caveats->unfollowed_note);
    if (target->misses_children)
        plan_add_note(plan, &subtotal->reason, NOTE_MISSING_CHILDREN);
    if (target->may_miss_threads)
        plan_add_note(plan, &subtotal->reason,
                      "threads kept starting during the attach and ptrace could not hold them, "
                      "so some may be missing");
    if (caveats->has_missed_cpu)
        plan_add_note(plan, &subtotal->reason,
                      "a CPU came online during the run, and is counted only from the next "
                      "reading on; -I gives more readings");
    if (target->spec->kind == TARGET_CPUS && meaning == EVENT_TASK_CLOCK)
        plan_add_note(plan, &subtotal->reason, NOTE_IDLE_TIME);
    if (target->follower_was_used && meaning == EVENT_CONTEXT_SWITCHES)
        plan_add_note(plan, &subtotal->reason, NOTE_FOLLOWED_SWITCHES);
}

/* Some hypervisors offer a PMU whose counters stand still. */
static void refuse_impossible_zero(const struct plan *plan, size_t index, struct subtotal *first,
                                   const struct subtotal *end)
{
    const struct event *event = &plan->events->events.items[index];
    if ((event->meaning != EVENT_CYCLES && event->meaning != EVENT_INSTRUCTIONS) ||
        !event->parts.count || event->parts.items->cpus || event->parts.items->attr.exclude_user ||
        event->parts.items->attr.exclude_host)
        return;
    struct subtotal sum = {.status = TLY_COUNTED};
    for (const struct subtotal *subtotal = first; subtotal < end; subtotal++)
        if (subtotal->event == index)
            subtotal_add(&sum, subtotal);
    if (sum.reading.raw || !sum.reading.running_ns ||
        sum.reading.running_ns < sum.reading.enabled_ns)
        return;
    for (struct subtotal *subtotal = first; subtotal < end; subtotal++)
        if (subtotal->event == index)
            subtotal_add_status(
                subtotal, TLY_INCONSISTENT,
                "the counter stayed at 0 while the command ran, so this PMU does not "
                "work; see 'tallyho doctor'");
}

/* The kernel still keeps rusage for a task whose counters it dropped. Returns false if rusage
 * cannot replace this count. */
static bool use_rusage(const struct caveats *caveats, const struct event *event,
                       const struct target *target, struct subtotal *subtotal)
{
    int field = rusage_field_of(event);
    if (field < 0 || target->spec->kind != TARGET_COMMAND || !caveats->is_one_total ||
        caveats->was_switched || !target->launch.is_reaped || target->launch.is_lost ||
        target->has_background || target->has_orphans)
        return false;
    uint64_t amount = rusage_of_command(&target->launch, field);
    if (amount < subtotal->reading.raw) /* they lack a child that nobody waited for */
        return false;
    uint64_t cpu_ns = rusage_of_command(&target->launch, USAGE_CPU_NS);
    subtotal->reading = (struct reading){amount, cpu_ns, cpu_ns};
    subtotal->source = TLY_SOURCE_RUSAGE;
    subtotal->is_user_only = false;
    subtotal->reason = "from the resource usage of the command and the children that it waited "
                       "for, since the kernel drops the counters of a setuid or unreadable program";
    return true;
}

void caveats_add(const struct caveats *caveats, struct plan *plan, const struct target *target,
                 bool is_last, subtotal_list *subtotals, size_t first)
{
    if (first == subtotals->count)
        return;
    struct subtotal *own = subtotals->items + first, *end = subtotals->items + subtotals->count;
    tly_status status = TLY_COUNTED;
    const char *shortfall =
        is_last ? drop_detector_check(caveats->drop_detector, target, &status) : NULL;
    const char *program = target->dropped_program;
    if (*program && !shortfall)
        shortfall = intern_format(&plan->reasons, PARTIAL_REASON "leaves out %s: %s", program,
                                  NOTE_DROPPED_COUNTERS)
                        ?: PARTIAL_REASON NOTE_DROPPED_COUNTERS;
    for (struct subtotal *subtotal = own; subtotal < end; subtotal++) {
        const struct event *event = &plan->events->events.items[subtotal->event];
        if (event->parts.items->is_uncore)
            continue;
        bool is_short = shortfall && subtotal->status == TLY_COUNTED &&
                        !(is_last && use_rusage(caveats, event, target, subtotal));
        if (is_short && status == TLY_COUNTED)
            plan_add_note(plan, &subtotal->reason, shortfall);
        else if (is_short)
            subtotal_add_status(subtotal, status, shortfall);
        qualify(caveats, plan, target, subtotal);
    }
    bool has_surely_run =
        is_last && caveats->drop_detector >= 0 && !shortfall && !caveats->was_switched;
    for (size_t i = 0; has_surely_run && i < plan->events->events.count; i++)
        refuse_impossible_zero(plan, i, own, end);
}
