/* Finding out what can be counted by trying it. */
#pragma once

#include "event/event.h"

/* Whether this user can count the event here: in a process, or on a CPU if it is an uncore one.
 * If not, `why` says. */
bool event_is_available(const struct event *event, tly_error *why);
