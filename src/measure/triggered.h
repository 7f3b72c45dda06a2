/* Putting a count under its triggers, and counting its calls:FUNCTION events. */
#pragma once

#include "measure/measure.h"

/* Sets what the triggers need of the counters, before counting_open. */
void triggered_prepare(const struct trigger_options *triggers, struct counters_options *options);
/* Adds the triggers as the last meter. Gives NULL if nothing needs them. */
int triggered_open(struct triggers **triggers, struct counting *counting,
                   const struct translated *translated, const struct measure_request *request,
                   tly_error *error);
