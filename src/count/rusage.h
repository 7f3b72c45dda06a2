/* The meter that reads resource usage. It gives elapsed, user and system time and peak
 * memory, and stands in for the clocks, faults and switches that perf_event refuses. */
#pragma once

#include "count/meter.h"
#include "os/proc/usage.h"
#include "target/target.h"

/* The usage figure that means the same as the event, or -1. */
int rusage_field_of(const struct event *event);
/* Whether no other meter counts the event. */
bool rusage_alone_count(const struct event *event);

/* A field of the usage figures of a command that has been reaped, from its exec on. */
uint64_t rusage_of_command(const struct launch *launch, int field);

struct rusage_meter;

/* Call it before target_follow. The meter's `close` frees it, also after a failure. */
int rusage_open(struct rusage_meter **rusage, const struct event_list *events,
                struct target *target, enum split_kind split, tly_error *error);
struct meter *rusage_meter(struct rusage_meter *rusage);

/* Counts this event from the start on. False if it has no usage figure, or the target has none. */
bool rusage_take(struct rusage_meter *rusage, size_t event);
int rusage_switch(struct rusage_meter *rusage, bool is_on, tly_error *error);
/* A thread's usage figures vanish with it, so a target that is neither ours nor followed has to be
 * looked at now and then. Does so if it is due, and returns the time of the next look, or 0. */
uint64_t rusage_look(struct rusage_meter *rusage);
