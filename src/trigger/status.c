#include "trigger/tracker.h"

#include "count/result/row.h"

#include <string.h>

static void add_finding(struct trigger_status *outcome, tly_status status, const char *reason)
{
    if (!outcome->reason || (outcome->status == TLY_COUNTED && status != TLY_COUNTED)) {
        outcome->status = status;
        outcome->reason = reason;
    }
}

static void judge_location(struct trigger_status *outcome, struct tracker *tracker,
                           struct location *location, bool is_last)
{
    bool has_found_any = false, has_reached_any = false;
    ARRAY_EACH (other, &tracker->locations) {
        has_found_any |= other->role == location->role && other->was_found;
        has_reached_any |= other->role == location->role && other->was_reached;
    }
    tly_status status = location_status(location, tracker->files.unreadable);
    /* Of several names, one that is absent only narrows the count. */
    bool is_one_of_several = location->status == TLY_COUNTED && has_found_any;
    if (status != TLY_COUNTED)
        add_finding(outcome, is_one_of_several ? TLY_COUNTED : status, location->reason);
    else if (is_last && location->role != LOCATION_FUNCTION && !has_reached_any)
        add_finding(outcome, TLY_COUNTED,
                    intern_format(&tracker->names, "counting never %s at '%s'",
                                  location->role == LOCATION_START ? "started" : "stopped",
                                  location->name));
}

struct trigger_status trigger_status_of(struct tracker *tracker, bool is_last)
{
    struct trigger_status outcome = {TLY_COUNTED};
    if (tracker->children && !tracker->has_selected)
        add_finding(&outcome, TLY_NOT_COUNTED,
                    intern_format(&tracker->names, "no command matched '%s'", tracker->children));
    ARRAY_EACH (location, &tracker->locations)
        if (location_is_users(location) && location->role != LOCATION_CALLS)
            judge_location(&outcome, tracker, location, is_last);
    if (tracker->has_lost_call)
        add_finding(&outcome, TLY_NOT_COUNTED,
                    "a thread left the function or came back to it by a jump or a switch of stacks "
                    "that could not be followed; use --start-at and --stop-at");
    if (tracker->omission)
        add_finding(&outcome, TLY_COUNTED,
                    intern_format(&tracker->names, PARTIAL_REASON "%s", tracker->omission)
                        ?: tracker->omission);
    if (tracker->target_kind != TARGET_COMMAND && tracker_has_role(tracker, LOCATION_FUNCTION))
        add_finding(&outcome, TLY_COUNTED, "any call that began before the attach was left out");
    if (is_last && !tracker->has_opened)
        add_finding(&outcome, TLY_COUNTED,
                    tracker->is_enabled
                        ? "the function was never called; the compiler may have inlined its calls"
                        : "the target ended before counting was enabled");
    if (tracker->may_overcount)
        add_finding(&outcome, TLY_COUNTED,
                    "if an exception or a jump left the function, that went unseen and counting "
                    "went on; there were too few breakpoints, or the jump could not be followed");
    if (tracker->may_be_stale)
        add_finding(&outcome, TLY_COUNTED,
                    "no breakpoint was left to see libraries being unloaded; if the program calls "
                    "dlclose, name fewer functions in one run");
    if (tracker->target_kind == TARGET_THREADS && tracker->locations.count)
        add_finding(&outcome, TLY_COUNTED,
                    "names were not looked for in libraries that other threads loaded during the "
                    "run; -p sees those");
    return outcome;
}

static bool sees_stops(const struct event *event, const struct subtotal *subtotal)
{
    if (meaning_is_cpu_time(event->meaning) || event->meaning == EVENT_CONTEXT_SWITCHES)
        return true;
    return event->source == TLY_SOURCE_HARDWARE && event->counts_kernel && !subtotal->is_user_only;
}

void trigger_status_apply(struct tracker *tracker, const struct trigger_status *outcome,
                          struct subtotal *subtotal)
{
    const struct event *event = &tracker->events->events.items[subtotal->event];
    bool is_of_whole_run = event->meaning == EVENT_PEAK_MEMORY ||
                           (event->meaning == EVENT_ELAPSED_TIME && tracker->is_by_thread);
    if (is_of_whole_run && tracker->has_triggers)
        subtotal_add_status(subtotal, TLY_COUNTED,
                            "covers the whole run, not just what the triggers chose");
    if (is_of_whole_run || subtotal->status != TLY_COUNTED)
        return;
    const char *earlier = subtotal->reason;
    subtotal_add_status(subtotal, outcome->status, outcome->reason);
    if (earlier && outcome->reason && outcome->status == TLY_COUNTED &&
        !strstr(earlier, outcome->reason))
        subtotal->reason = reason_join(&tracker->names, outcome->reason, earlier);
    /* Why nothing was counted matters more than what a count would have left out. */
    if (outcome->reason && !subtotal->reading.raw)
        subtotal->reason = outcome->reason;
    if (tracker->has_triggers && subtotal->source == TLY_SOURCE_RUSAGE)
        subtotal_add_status(subtotal, TLY_NOT_COUNTED,
                            "it comes from rusage, which triggers can't switch; use "
                            "task-clock, or run as root for context switches");
    if (tracker->is_by_thread && event_is_uncore(event))
        subtotal_add_status(subtotal, TLY_NOT_COUNTED,
                            "it counts the whole machine, so it can't follow threads as --function "
                            "and --children do; use --start-at and --stop-at");
    if (subtotal->status != TLY_COUNTED)
        return;
    if (tracker->has_stops && sees_stops(event, subtotal)) {
        if (event->meaning == EVENT_CONTEXT_SWITCHES && tracker->has_triggers && !outcome->reason)
            subtotal->reason = "includes a switch for each stop at the triggers";
        else if (!subtotal->reason)
            subtotal->reason =
                "includes the kernel's work at breakpoints, up to tens of microseconds a hit";
    }
    if (tracker->may_miss_switch)
        subtotal->reason =
            reason_join(&tracker->names, subtotal->reason,
                        "if the function yields to a coroutine by a hand-written switch "
                        "of stacks, that coroutine's work may be included");
}
