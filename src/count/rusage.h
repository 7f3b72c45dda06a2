/* The meter that reads the scheduler's accounts. It gives elapsed, user and system time and peak
 * memory, and stands in for the clocks, faults and switches that perf_event refuses. */
#pragma once

#include "count/meter.h"
#include "os/proc/usage.h"
#include "target/target.h"

/* The account that means the same as the event, or -1. */
int accounts_field_of(const struct event *event);
/* Whether no other meter counts the event. */
bool accounts_alone_count(const struct event *event);

/* A field of the accounts of a command that has been reaped, from its exec on. */
uint64_t accounts_of_command(const struct launch *launch, int field);

struct accounts;

/* Call it before target_follow. The meter's `close` frees it, also after a failure. */
int accounts_open(struct accounts **accounts, const struct event_list *events,
                  struct target *target, enum split_kind split, tly_error *error);
struct meter *accounts_meter(struct accounts *accounts);

/* Counts this event from the start on. False if it has no account, or the target has none. */
bool accounts_take(struct accounts *accounts, size_t event);
int accounts_switch(struct accounts *accounts, bool is_on, tly_error *error);
/* A thread's accounts vanish with it, so a target that is neither ours nor followed has to be
 * looked at now and then. Does so if it is due, and returns the time of the next look, or 0. */
uint64_t accounts_look(struct accounts *accounts);
