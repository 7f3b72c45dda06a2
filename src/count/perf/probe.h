/* Finds out whether an event can be counted, by opening it in the same way as for a real count. */
#pragma once

#include "event/event.h"

/* Fails, saying why, unless this user can count the event here: in a process, or on a CPU if it is
 * an uncore one. */
int probe_event(const struct event *event, tly_error *why);
/* 1 if so few events, at most PLAN_MOST_IN_GROUP, can all have counters at once. It asks the
 * kernel, so that counters which others hold and each PMU's own rules are allowed for. */
int probe_together(const struct event *const *events, size_t count, tly_error *error);
