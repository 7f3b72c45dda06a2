/* An event's values, in the layout that its read_format asks for. */
#pragma once

#include "translator/instruments/pmu/events.h"

enum {
    MAX_READ_WORDS = 3 + 3 * MAX_GROUP_SIZE
};

/* Returns the number of words, or 0 if this process has no descriptor for a software event in the
 * group. With a counter, they are of its task alone. */
size_t reading_format(struct event *event, struct counter *counter, uint64_t words[MAX_READ_WORDS]);
/* Whether the event is one of ours, or shares a group with one. */
bool group_has_own_event(const struct event *event);
