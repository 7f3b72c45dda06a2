/* Work that a program does until some time has passed counts the same however slow it is. A run
 * with a faster clock shows which work that is. */
#pragma once

#include "compare/comparison.h"

/* Makes that run if a result of the candidate at that place may mislead, and judges it again. */
int clock_probe_run(struct comparison *comparison, const struct comparison_options *options,
                    size_t place, tly_error *error);
