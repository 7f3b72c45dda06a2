/* The program's perf_event_attr. None of this needs a lock. */
#pragma once

#include "translator/instruments/pmu/events.h"

#include <time.h>

/* Newer than the oldest headers that we build with. */
#define PERF_FORMAT_LOST (1U << 4)

/* Reads one of any size. Returns 0, -EFAULT or -E2BIG. */
int attribute_read(struct perf_event_attr *attr, struct perf_event_attr *given);
/* For one of our events. Returns 0, or the error that a kernel would give. */
int attribute_check(const struct perf_event_attr *attr, struct event_code *code);
/* Whether it is a clock whose samples, if the kernel took them, would show the translator. If so,
 * its rate becomes a period, as it does in the kernel. */
bool attribute_adopt_clock(struct perf_event_attr *attr);
int attribute_check_rate(const struct perf_event_attr *attr, uint64_t period_or_frequency);

static inline clockid_t attribute_clock(const struct perf_event_attr *attr)
{
    return attr->use_clockid ? attr->clockid : CLOCK_MONOTONIC;
}
