#include "profile/labels.h"
#include "render/report/parts.h"

enum table_subject report_subject(const struct report *report)
{
    return report->view == VIEW_OBJECTS     ? BY_OBJECT
           : report->view == VIEW_THREADS   ? BY_THREAD
           : report->view == VIEW_PROCESSES ? BY_PROCESS
                                            : BY_FUNCTION;
}

static int fail_without(tly_error *error, const char *what, const char *option)
{
    int code = FAIL(error, ENODATA, "the recording has no %s", what);
    error_hint(error, "record with %s", option);
    return code;
}

static int check_function(const struct report *report, tly_error *error)
{
    ARRAY_EACH (function, &report->profile->functions)
        if (function_matches(report->function, function))
            return 0;
    int code = FAIL(error, ENOENT, "no sampled function is named %s", report->function);
    error_hint(error, "'*%s*' matches any name that holds it", report->function);
    return code;
}

int report_check(const struct report *report, tly_error *error)
{
    bool has_stacks = false, has_memory = false, has_branches = false, has_baseline = false;
    ARRAY_EACH (event, &report->profile->events) {
        has_stacks |= event->has_stacks;
        has_memory |= event->memory_levels.rows.count > 0;
        has_branches |= event->branches.rows.count > 0;
        has_baseline |= baseline_event(report, event) != NULL;
    }
    if (report->baseline && !has_baseline)
        return FAIL(error, EINVAL, "the recordings have no event in common: %s, and %s",
                    report->baseline->events.items[0].name, report->profile->events.items[0].name);
    if (report->view == VIEW_MEMORY && !has_memory)
        return fail_without(error, "memory samples", "--memory");
    if (report->view == VIEW_BRANCHES && !has_branches)
        return fail_without(error, "branch stacks", "--branch-any");
    if (report->view != VIEW_CALLERS && report->view != VIEW_CALLEES)
        return 0;
    return has_stacks ? check_function(report, error)
                      : fail_without(error, "call stacks", "--call-graph unwind");
}
