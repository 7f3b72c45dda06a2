#include "trigger/status.h"

#include <string.h>

static void add_finding(struct verdict *verdict, tly_status status, const char *reason)
{
    if (!verdict->reason || (verdict->status == TLY_COUNTED && status != TLY_COUNTED)) {
        verdict->status = status;
        verdict->reason = reason;
    }
}

static bool has_found_any(const struct tracker *tracker, enum watch_role role)
{
    ARRAY_EACH (watch, &tracker->watches)
        if (watch->role == role && watch->was_found)
            return true;
    return false;
}

static bool has_reached_any(const struct tracker *tracker, enum watch_role role)
{
    ARRAY_EACH (watch, &tracker->watches)
        if (watch->role == role && watch->was_reached)
            return true;
    return false;
}

static void judge_watch(struct verdict *verdict, struct tracker *tracker, struct watch *watch,
                        bool is_last)
{
    tly_status status = watch_status(watch, tracker->files.unreadable);
    /* Of several names, one that is absent only narrows the count. */
    bool is_one_of_several = watch->status == TLY_COUNTED && has_found_any(tracker, watch->role);
    if (status != TLY_COUNTED)
        add_finding(verdict, is_one_of_several ? TLY_COUNTED : status, watch->reason);
    else if (is_last && watch->role != WATCH_FUNCTION && !has_reached_any(tracker, watch->role))
        add_finding(verdict, TLY_COUNTED,
                    intern_format(&tracker->names, "counting never %s at '%s'",
                                  watch->role == WATCH_START ? "started" : "stopped", watch->name));
}

struct verdict verdict_of(struct tracker *tracker, const struct trigger_options *options,
                          bool is_last)
{
    struct verdict verdict = {TLY_COUNTED,           NULL,
                              tracker->is_by_thread, trigger_options_any(options),
                              tracker->has_stops,    &tracker->names};
    if (tracker->children && !tracker->has_selected)
        add_finding(&verdict, TLY_NOT_COUNTED,
                    intern_format(&tracker->names, "no command matched '%s'", tracker->children));
    ARRAY_EACH (watch, &tracker->watches)
        if (watch_is_users(watch) && watch->role != WATCH_CALLS)
            judge_watch(&verdict, tracker, watch, is_last);
    if (tracker->has_lost_call)
        add_finding(&verdict, TLY_NOT_COUNTED,
                    "a thread left the function or came back to it by a jump or a switch of stacks "
                    "that could not be followed; use --start-at and --stop-at");
    if (tracker->omission)
        add_finding(&verdict, TLY_COUNTED, tracker->omission);
    if (tracker->target_kind != TARGET_COMMAND && tracker_has_role(tracker, WATCH_FUNCTION))
        add_finding(&verdict, TLY_COUNTED, "any call that began before the attach was left out");
    if (is_last && !tracker->has_opened)
        add_finding(&verdict, TLY_COUNTED,
                    tracker->is_enabled
                        ? "the function was never called; the compiler may have inlined its calls"
                        : "the target ended before counting was enabled");
    if (tracker->may_overcount)
        add_finding(&verdict, TLY_COUNTED,
                    "if an exception or a jump left the function, that went unseen and counting "
                    "went on; there were too few breakpoints, or the jump could not be followed");
    if (tracker->may_be_stale)
        add_finding(&verdict, TLY_COUNTED,
                    "no breakpoint was left to see libraries being unloaded; if the program calls "
                    "dlclose, name fewer functions in one run");
    if (tracker->target_kind == TARGET_THREADS && tracker->watches.count)
        add_finding(&verdict, TLY_COUNTED,
                    "names were not looked for in libraries that other threads loaded during the "
                    "run; -p sees those");
    return verdict;
}

static bool sees_stops(const struct event *event, const struct tally *tally)
{
    if (meaning_is_cpu_time(event->meaning) || event->meaning == EVENT_CONTEXT_SWITCHES)
        return true;
    return event->source == TLY_SOURCE_HARDWARE && event->counts_kernel && !tally->is_user_only;
}

void verdict_apply(const struct verdict *verdict, const struct event *event, struct tally *tally)
{
    bool is_of_whole_run = event->meaning == EVENT_PEAK_MEMORY ||
                           (event->meaning == EVENT_ELAPSED_TIME && verdict->is_by_thread);
    if (is_of_whole_run && verdict->is_gated)
        tally_add_status(tally, TLY_COUNTED,
                         "covers the whole run, not just what the triggers chose");
    if (is_of_whole_run || tally->status != TLY_COUNTED)
        return;
    const char *earlier = tally->reason;
    tally_add_status(tally, verdict->status, verdict->reason);
    if (earlier && verdict->reason && verdict->status == TLY_COUNTED &&
        !strstr(earlier, verdict->reason))
        tally->reason =
            intern_format(verdict->texts, "%s; %s", verdict->reason, earlier) ?: verdict->reason;
    /* Why nothing was counted matters more than what a count would have left out. */
    if (verdict->reason && !tally->reading.raw)
        tally->reason = verdict->reason;
    if (verdict->is_gated && tally->source == TLY_SOURCE_RUSAGE)
        tally_add_status(tally, TLY_NOT_COUNTED,
                         "it comes from the scheduler's accounts, which triggers can't switch; use "
                         "task-clock, or run as root for context switches");
    if (verdict->is_by_thread && event_is_uncore(event))
        tally_add_status(tally, TLY_NOT_COUNTED,
                         "it counts the whole machine, so it can't follow threads as --function "
                         "and --children do; use --start-at and --stop-at");
    if (tally->status != TLY_COUNTED || !verdict->has_stops || !sees_stops(event, tally))
        return;
    if (event->meaning == EVENT_CONTEXT_SWITCHES && verdict->is_gated && !verdict->reason)
        tally->reason = "includes a switch for each stop at the triggers";
    else if (!tally->reason)
        tally->reason =
            "includes the kernel's work at breakpoints, up to tens of microseconds a hit";
}
