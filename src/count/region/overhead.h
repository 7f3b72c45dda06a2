/* For a language whose interpreter runs between a region's markers even when the region is empty.
 * That work is measured once, and then left out of each call as the markers' own cost is. */
#pragma once

#include "count/self/own_thread.h"

struct region_overhead {
    uint64_t each[OWN_THREAD_MOST_EVENTS];
};

/* Whether the calling thread's markers do anything. */
bool regions_are_collected(void);

/* Stores the least that a call counted while `run` ran empty regions, which are not reported. They
 * must be given the very pointer `name`. Regions must be collected, and none may be open. */
void region_overhead_measure(struct region_overhead *overhead, const char *name,
                             void (*run)(void *context), void *context);

/* Like tly_region_end. */
int region_end_without(const char *name, const struct region_overhead *overhead);
