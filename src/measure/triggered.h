/* Putting a count under its triggers, and counting its calls:FUNCTION events. */
#pragma once

#include "count/counting.h"
#include "trigger/trigger.h"

/* Sets what the triggers need of the counters, before counting_open. */
void triggered_prepare(const struct trigger_options *triggers, struct counters_options *options);
/* Adds the triggers as the last meter. Gives NULL if nothing needs them. */
int triggered_open(struct triggers **triggers, struct counting *counting,
                   const struct trigger_options *options, enum split_kind split, tly_error *error);
