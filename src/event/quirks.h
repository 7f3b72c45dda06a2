/* The portable cache events for which a CPU's driver counts something other than the name says. */
#pragma once

#include "os/perf/kernel.h"

/* Intel's models from Ivy Bridge to Rocket Lake, for a pattern with "|" between its choices. */
#define MODELS_IVY_BRIDGE_TO_COMET_LAKE "3A|3E|3C|3F|45|46|3D|47|4F|56|4E|5E|55|8E|9E|A5|A6|66"
#define MODELS_ICE_LAKE_TO_ROCKET_LAKE "6A|6C|7D|7E|8C|8D|A7"

/* It ends the note on an event whose misses and accesses are not of the same things. */
#define NO_MISS_RATE ", so it gives no miss rate"

/* A note on what the event counts, or NULL. `cpu_id` is NULL for this machine's. */
const char *quirk_of(const struct perf_event_attr *attr, const char *cpu_id);
