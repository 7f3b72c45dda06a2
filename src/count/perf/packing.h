#pragma once

#include "count/perf/plan.h"

/* Whether these slots, all of one core type, get counters at the same time on this machine now. */
bool packing_can_run(struct plan *plan, const struct slot *slots, size_t count);

/* Whether a second counter like this one, which always counts, would fit beside every set. */
bool packing_has_room(struct plan *plan, const struct slot *slot);

/* Gives each slot its `set`, and the plan its `sets`, which stays 0 if nothing takes turns. */
void packing_assign_sets(struct plan *plan);
