#include "base/nearest.h"
#include "event/event.h"
#include "os/perf/access.h"
#include "profile/labels.h"
#include "render/report/parts.h"

#include <string.h>

enum table_subject report_subject(const struct report *report)
{
    return report->view == VIEW_OBJECTS     ? BY_OBJECT
           : report->view == VIEW_THREADS   ? BY_THREAD
           : report->view == VIEW_PROCESSES ? BY_PROCESS
                                            : BY_FUNCTION;
}

static int fail_without(tly_error *error, const char *what, const char *hint)
{
    int code = FAIL(error, ENODATA, "the recording has no %s", what);
    error_hint(error, "%s", hint);
    return code;
}

int report_check_function(const struct profile *profile, const char *name, tly_error *error)
{
    ARRAY_EACH (function, &profile->functions)
        if (function_matches(name, function))
            return 0;
    int code = FAIL(error, ENOENT, "no sampled function is named %s", name);
    error_hint(error,
               strchr(name, '*') ? "'tallyho report' lists the names"
                                 : "'*%s*' matches any name that contains it",
               name);
    struct nearest nearest = {.typed = name};
    ARRAY_EACH (function, &profile->functions) {
        char bare[sizeof nearest.best->name];
        snprintf(bare, sizeof bare, "%.*s", (int)strcspn(function->name, "("), function->name);
        nearest_offer(&nearest, bare);
    }
    nearest_hint(&nearest, error);
    return code;
}

int report_check_first_event(const struct report *report, tly_error *error)
{
    const struct profile_event *event = report->profile->events.items;
    if (report->baseline && !baseline_event(report, event))
        return FAIL(error, ENODATA, "the baseline has no %s; -e chooses another event",
                    event->name);
    return 0;
}

int report_check(const struct report *report, tly_error *error)
{
    bool has_stacks = false, has_memory = false, has_branches = false, has_baseline = false;
    ARRAY_EACH (event, &report->profile->events) {
        has_stacks |= event->has_stacks;
        has_memory |= event->memory_levels.rows.count > 0;
        has_branches |= event->branches.rows.count > 0;
        const struct profile_event *earlier = baseline_event(report, event);
        has_baseline |= earlier != NULL;
        TRY(earlier ? profile_check_same_model(earlier, event->model, "compared", error) : 0);
    }
    if (report->baseline && !has_baseline)
        return FAIL(error, EINVAL, "the recordings have no event in common: %s, and %s",
                    report->baseline->events.items[0].name, report->profile->events.items[0].name);
    if (report->view == VIEW_MEMORY && !has_memory)
        return fail_without(
            error, "memory samples",
            access_has_core_pmu()
                ? "record with --memory"
                : IF_EXACT_ENGINE("this machine has no PMU, so record with --simulate --memory",
                                  "--memory needs a PMU, which this machine lacks; record with -e "
                                  "page-faults -d for the first access to each page"));
    if (report->view == VIEW_BRANCHES && !has_branches)
        return fail_without(error, "branch stacks",
                            access_has_core_pmu()
                                ? "record with --branch-any"
                                : "recording them needs a PMU, which this machine lacks");
    if (report->view != VIEW_CALLERS && report->view != VIEW_CALLEES)
        return 0;
    return has_stacks ? report_check_function(report->profile, report->function, error)
                      : fail_without(error, "call stacks", "record with --call-graph unwind");
}
