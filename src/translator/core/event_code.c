#include "translator/core/event_code.h"

#include "base/engine_event.h"
#include "base/error.h"

#include <errno.h>

static int decode_generic(uint32_t type, uint64_t config, struct event_code *code)
{
    uint32_t pmu = config >> 32; /* which chooses a core type */
    if (pmu && pmu != PERF_TYPE_RAW)
        return -ENOENT;
    const uint64_t *counts = engine_event_find(type, (uint32_t)config);
    if (!counts)
        return -EINVAL;
    *code = (struct event_code){*counts};
    return 0;
}

int event_code_decode(const struct perf_event_attr *attr, struct event_code *code)
{
    if (event_code_is_clock(attr))
        *code = (struct event_code){COUNT_BIT(INSTRUCTIONS), .is_clock = true};
    else if (attr->type != PERF_TYPE_RAW)
        TRY(decode_generic(attr->type, attr->config, code));
    else if (attr->config != ENGINE_RAW_CODE)
        *code = event_code_of_raw(attr->config);
    else
        *code = (struct event_code){attr->config1 & ~attr->config2, attr->config2};
    /* Only the runner knows which functions' calls are counted. */
    if (!code->added || event_code_counts(*code) & AMOUNT_BITS(FIRST_CALLS, LAST_CALLS))
        return -ENOENT;
    uint64_t excluded = (attr->exclude_kernel ? AMOUNT_BIT(KERNEL_CYCLES) : 0) |
                        (attr->exclude_user ? ~AMOUNT_BIT(KERNEL_CYCLES) : 0);
    code->added &= ~excluded;
    code->subtracted &= ~excluded;
    return code->added && !attr->exclude_host ? 0 : -EOPNOTSUPP;
}
