#include "translator/core/event_code.h"

#include "base/engine_event.h"

#include <errno.h>

static struct event_code of_generic(uint32_t type, uint64_t config)
{
    uint32_t pmu = config >> 32; /* which chooses a core type */
    if (pmu && pmu != PERF_TYPE_RAW)
        return (struct event_code){0};
    return (struct event_code){engine_event_counts(type, (uint32_t)config)};
}

int event_code_decode(const struct perf_event_attr *attr, struct event_code *code)
{
    if (attr->type != PERF_TYPE_RAW)
        *code = of_generic(attr->type, attr->config);
    else if (attr->config != ENGINE_RAW_CODE)
        *code = event_code_of_raw(attr->config);
    else
        *code = (struct event_code){attr->config1 & ~attr->config2, attr->config2};
    if (!code->added)
        return -ENOENT;
    if (attr->exclude_kernel)
        code->added &= ~AMOUNT_BIT(KERNEL_CYCLES);
    if (attr->exclude_user)
        *code = (struct event_code){code->added & AMOUNT_BIT(KERNEL_CYCLES)};
    return code->added && !attr->exclude_host ? 0 : -EOPNOTSUPP;
}
