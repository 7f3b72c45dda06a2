/* The exact engine as a meter. */
#pragma once

#include "count/counting.h"
#include "exact/engine.h"

/* For exact_options.wanted_amounts. */
uint64_t exact_amounts_of(const struct event_list *events, bool simulates);

/* Adds the meter, which must be the only one: any other would count the translator's own work.
 * Events that the engine does not count get no value. The engine must outlive `counting`. */
int exact_meter_open(struct counting *counting, struct exact_engine *engine, tly_error *error);
/* The mask of the counts that the event at that index is the sum of, or 0. */
uint64_t exact_counts_at(const struct event_list *events, size_t index, bool simulates);
