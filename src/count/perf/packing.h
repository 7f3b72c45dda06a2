#pragma once

#include "count/perf/plan.h"

/* Whether these specs, all of one core type, get counters at the same time on this machine now. */
bool packing_can_run(struct plan *plan, const struct counter_spec *specs, size_t count);

/* Whether a second counter like this one, which always counts, would fit beside every set. */
bool packing_has_room(struct plan *plan, const struct counter_spec *spec);

/* Gives each spec its `set`, and the plan its `sets`, which stays 0 if nothing is multiplexed. */
void packing_assign_sets(struct plan *plan);
