#include "count/perf/caveats.h"

#include "count/perf/drop_detector.h"
#include "count/result/ratio.h"
#include "count/rusage.h"

static void qualify(const struct caveats *caveats, struct plan *plan, const struct target *target,
                    struct tally *tally)
{
    if (tally->status != TLY_COUNTED)
        return;
    enum event_meaning meaning = plan->events->events.items[tally->event].meaning;
    if (caveats->unfollowed_note)
        plan_add_note(plan, &tally->reason, caveats->unfollowed_note);
    if (target->may_miss_threads)
        plan_add_note(plan, &tally->reason,
                      "threads kept starting during the attach and ptrace could not hold them, "
                      "so some may be missing");
    if (caveats->has_missed_cpu)
        plan_add_note(plan, &tally->reason,
                      "a CPU came online during the run, and is counted only from the next "
                      "reading on; -I gives more readings");
    if (target->spec->kind == TARGET_CPUS && meaning == EVENT_TASK_CLOCK)
        plan_add_note(plan, &tally->reason, NOTE_IDLE_TIME);
    if (target->follower_was_used && meaning == EVENT_CONTEXT_SWITCHES)
        plan_add_note(plan, &tally->reason, NOTE_FOLLOWED_SWITCHES);
}

/* Some hypervisors offer a PMU whose counters stand still. */
static void refuse_impossible_zero(const struct plan *plan, size_t index, struct tally *first,
                                   const struct tally *end)
{
    const struct event *event = &plan->events->events.items[index];
    if ((event->meaning != EVENT_CYCLES && event->meaning != EVENT_INSTRUCTIONS) ||
        !event->parts.count || event->parts.items->cpus || event->parts.items->attr.exclude_user ||
        event->parts.items->attr.exclude_host)
        return;
    struct tally sum = {.status = TLY_COUNTED};
    for (const struct tally *tally = first; tally < end; tally++)
        if (tally->event == index)
            tally_add(&sum, tally);
    if (sum.reading.raw || !sum.reading.running_ns ||
        sum.reading.running_ns < sum.reading.enabled_ns)
        return;
    for (struct tally *tally = first; tally < end; tally++)
        if (tally->event == index)
            tally_add_status(tally, TLY_INCONSISTENT,
                             "the counter stayed at 0 while the command ran, so this PMU does not "
                             "work; see 'tallyho doctor'");
}

/* The scheduler goes on keeping a task's accounts when its counters have been dropped. False if
 * they can't make up for this count. */
static bool use_accounts(const struct caveats *caveats, const struct event *event,
                         const struct target *target, struct tally *tally)
{
    int field = accounts_field_of(event);
    if (field < 0 || target->spec->kind != TARGET_COMMAND || !caveats->is_one_total ||
        caveats->was_switched || !target->launch.is_reaped || target->launch.is_lost ||
        target->has_background || target->has_orphans)
        return false;
    uint64_t amount = accounts_of_command(&target->launch, field);
    if (amount < tally->reading.raw) /* they lack a child that nobody waited for */
        return false;
    uint64_t cpu_ns = accounts_of_command(&target->launch, USAGE_CPU_NS);
    tally->reading = (struct reading){amount, cpu_ns, cpu_ns};
    tally->source = TLY_SOURCE_RUSAGE;
    tally->is_user_only = false;
    tally->reason = "from the scheduler's accounts of the command and the children that it waited "
                    "for, since the kernel drops the counters of a setuid or unreadable program";
    return true;
}

void caveats_add(const struct caveats *caveats, struct plan *plan, const struct target *target,
                 bool is_last, tally_list *tallies, size_t first)
{
    if (first == tallies->count)
        return;
    struct tally *own = tallies->items + first, *end = tallies->items + tallies->count;
    tly_status status = TLY_COUNTED;
    const char *objection = is_last ? witness_objection(caveats->witness, target, &status) : NULL;
    const char *program = target->dropped_program;
    if (*program && !objection)
        objection = intern_format(&plan->reasons, PARTIAL_REASON "leaves out %s: %s", program,
                                  NOTE_DROPPED_COUNTERS)
                        ?: PARTIAL_REASON NOTE_DROPPED_COUNTERS;
    for (struct tally *tally = own; tally < end; tally++) {
        const struct event *event = &plan->events->events.items[tally->event];
        if (event->parts.items->is_uncore)
            continue;
        bool is_short = objection && tally->status == TLY_COUNTED &&
                        !(is_last && use_accounts(caveats, event, target, tally));
        if (is_short && status == TLY_COUNTED)
            plan_add_note(plan, &tally->reason, objection);
        else if (is_short)
            tally_add_status(tally, status, objection);
        qualify(caveats, plan, target, tally);
    }
    bool has_surely_run = is_last && caveats->witness >= 0 && !objection && !caveats->was_switched;
    for (size_t i = 0; has_surely_run && i < plan->events->events.count; i++)
        refuse_impossible_zero(plan, i, own, end);
}
