/* Limits the size of an event's timeline. When it is full, each thread's points in a span of time
 * are merged into one, with their total weight and one of their stacks. Start with zeros. */
#pragma once

#include "profile/profile.h"

struct timeline {
    unsigned span_bits; /* spans are 2 to this power ns long */
    size_t least_limit; /* where there are more threads than the limit allows points */
    struct map latest;  /* by thread: the index of its last point, plus one */
    uint64_t random;
};

/* Returns 0 or -ENOMEM. */
int timeline_add(struct timeline *timeline, struct profile_event *event, struct profile_point point,
                 size_t limit);
void timeline_free(struct timeline *timeline);
