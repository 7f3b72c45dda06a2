#pragma once

#include "base/error.h"

/* A descriptor for perf_event_open, from a path or a name in the hierarchy; or a negative error. */
int cgroup_open(const char *name, tly_error *error);
