/* Runs the probes of compare/allowance.h, until more would change no verdict. */
#pragma once

#include "compare/comparison.h"

/* For the judged candidate at that place, which it judges again. It does nothing unless the first
 * is a baseline from other surroundings, and a count has changed. */
int probing_run(struct comparison *comparison, const struct comparison_options *options,
                size_t place, tly_error *error);
