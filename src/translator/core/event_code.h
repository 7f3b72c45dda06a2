/* What the event that a program asks perf_event_open for is, in the engine's counts. */
#pragma once

#include "base/engine_call.h"

#include <linux/perf_event.h>
#include <stdbool.h>

/* Two masks of counts. Only events such as cache hits subtract any. */
struct event_code {
    uint64_t added, subtracted;
    bool is_clock; /* it counts CPU time instead, and needs the counts only to take samples */
};

/* Whether a processor's PMU would count events of that type. The others are the kernel's. */
static inline bool event_code_is_hardware(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

static inline bool event_code_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Returns 0, or the kernel's error for an event that a PMU lacks. Of the kernel's own work there
 * are only cycles, so any other event counts user mode, and is refused if it excludes that. */
int event_code_decode(const struct perf_event_attr *attr, struct event_code *code);

/* The architecture's folder implements this. It adds nothing for a code that is not modelled. */
struct event_code event_code_of_raw(uint64_t config);
/* Likewise, for the counter of that number if it always counts one event, in user mode. */
struct event_code event_code_of_fixed_counter(uint32_t number);

/* The counts that the engine must keep for it. */
static inline uint64_t event_code_counts(struct event_code code)
{
    return code.added | code.subtracted;
}

static inline bool event_code_is_simulated(struct event_code code)
{
    return event_code_counts(code) >= AMOUNT_BIT(FIRST_SIMULATED);
}
