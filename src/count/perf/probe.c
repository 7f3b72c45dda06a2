#include "count/perf/probe.h"

#include "base/scope.h"
#include "count/perf/plan.h"
#include "count/rusage.h"

static void guard_perf_close(const int *fd)
{
    if (*fd >= 0)
        kernel_perf_close(*fd);
}

static int try_parts(const struct event *event, tly_error *why)
{
    struct event alone = *event;
    struct event_list list = {.events = {&alone, 1}};
    AUTO(plan_free) struct plan plan;
    TRY(plan_make(&plan, &list, (struct plan_options){.inherits = true}, why));
    AUTO(guard_perf_close) int topdown_leader = -1;
    ARRAY_EACH (spec, &plan.specs) {
        const struct attach_point where = spec_trial_point(spec);
        tly_status status;
        const char *reason;
        int fd = plan_open_spec(
            &plan, spec,
            &(struct opening){&where, spec->topdown == TOPDOWN_SHARE ? topdown_leader : -1, true},
            &status, &reason);
        if (fd < 0)
            return FAIL(why, ENOTSUP, "%s", reason);
        if (spec->is_topdown_leader)
            topdown_leader = fd;
        else
            kernel_perf_close(fd);
    }
    return 0;
}

int probe_event(const struct event *event, tly_error *why)
{
    if (event->reason)
        return FAIL(why, ENOTSUP, "%s", event->reason);
    if (source_is_engine(event->source) && !event->parts.count)
        return FAIL(why, ENOTSUP, "it needs %s",
                    IF_EXACT_ENGINE(event->source == TLY_SOURCE_EXACT ? "--exact" : "--simulate",
                                    "an x86-64 machine"));
    return rusage_field_of(event) >= 0 ? 0 : try_parts(event, why);
}

int probe_together(const struct event *const *events, size_t count, tly_error *error)
{
    struct event members[PLAN_MOST_IN_GROUP];
    for (size_t i = 0; i < count; i++) {
        members[i] = *events[i];
        members[i].group = 1;
    }
    struct event_list trial = {.events = {members, count}};
    AUTO(plan_free) struct plan plan;
    TRY(plan_make(&plan, &trial, (struct plan_options){.inherits = true}, error));
    return !plan.has_split_group;
}
