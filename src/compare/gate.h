/* What a finished comparison means for a CI job. */
#pragma once

#include "compare/comparison.h"

bool gate_has_limit(const struct verdict_rules *rules);
bool gate_fails(const struct comparison *comparison);
/* Refuses, with the cause, if something that was to be judged was not. */
int gate_check(const struct comparison *comparison, const struct comparison_options *options,
               tly_error *error);
