/* The meter that reads resource usage, from wait4 and /proc. It gives elapsed, user and system time
 * and peak memory, and replaces the clocks, faults and switches that perf_event refuses. */
#pragma once

#include "count/counting.h"
#include "os/proc/usage.h"

/* The field of `struct usage` that counts the same as the event, or -1. */
int rusage_field_of(const struct event *event);
/* Whether no other meter counts the event. */
bool rusage_alone_counts(const struct event *event);

/* That field for a command that has been reaped, counted from its exec. */
uint64_t rusage_of_command(const struct launch *launch, int field);

int rusage_open(struct counting *counting, tly_error *error);
