/* Finding out whether an event can be counted, by opening it as a count would. */
#pragma once

#include "event/event.h"

/* Fails, saying why, unless this user can count the event here: in a process, or on a CPU if it is
 * an uncore one. */
int probe_event(const struct event *event, tly_error *why);
