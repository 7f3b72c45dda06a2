/* What an attribute says about its event, whether it is counted or sampled. */
#pragma once

#include "os/perf/kernel.h"

#include <stdbool.h>

/* Its count and its period are in nanoseconds. */
bool attribute_is_clock(const struct perf_event_attr *attr);
/* It never happens in user mode, so without the kernel it would read 0, and with no error. */
bool attribute_needs_kernel(const struct perf_event_attr *attr);
void attribute_omit_kernel(struct perf_event_attr *attr);

/* An event that counts nothing and needs no privilege. */
struct perf_event_attr attribute_of_dummy(void);
