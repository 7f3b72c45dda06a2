#pragma once

#include "translator/instruments/pmu/events.h"

/* Starts and stops the counters of the event's group, after a change of their `is_enabled`. This
 * includes the members that the kernel counts. */
void control_apply(const struct event *event);
/* The same, for one of those members. */
void control_apply_in_kernel(const struct event *member);
