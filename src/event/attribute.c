#include "event/attribute.h"

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

bool attribute_is_clock(const struct perf_event_attr *attr)
{
    return is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

bool attribute_needs_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           is_software(attr, PERF_COUNT_SW_CPU_MIGRATIONS) ||
           is_software(attr, PERF_COUNT_SW_CGROUP_SWITCHES);
}

void attribute_omit_kernel(struct perf_event_attr *attr)
{
    attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = true;
}

struct perf_event_attr attribute_of_dummy(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true};
    attribute_omit_kernel(&attr);
    return attr;
}
