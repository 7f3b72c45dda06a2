/* A command sees the real date, unless its work depends on it. Runs that are repeated at the dates
 * of earlier ones show whether it does. If so, the probes set the comparison's `fixed_date`. */
#pragma once

#include "compare/comparison.h"

/* The real date, or a few seconds later, so that a run has another than the one before. */
uint32_t date_probe_next_date(struct candidate *candidate);
/* After a round: probes a candidate whose last two runs differ, but only once. */
int date_probe_runs(struct comparison *comparison, const struct comparison_options *options,
                    tly_error *error);
/* Probes the candidate at that place with the baseline's date, if it fails the gate. */
int date_probe_baseline(struct comparison *comparison, const struct comparison_options *options,
                        size_t place, tly_error *error);
