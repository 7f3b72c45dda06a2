/* A hybrid CPU has a PMU for each core type, and so a recording has an event for each:
 * "cpu_core/cycles/" and "cpu_atom/cycles/". A profile sums them as "cycles". */
#pragma once

#include "perfdata/recording.h"

/* Whether the name, or a pattern for names, begins with the PMU of one core type. */
bool core_type_is_named(const char *name);

/* The name of the sum that the event is part of, or its own if no other core type has the event.
 * NULL if memory ran out. */
const char *core_types_sum_name(struct recording *recording, size_t event);
