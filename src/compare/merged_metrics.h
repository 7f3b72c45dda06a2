/* The metrics of a merge, which are worked out from its merged counts. */
#pragma once

#include "compare/merge.h"

/* Once a file's rows have been added: finds the formulas of new metrics, and checks that the file's
 * metrics follow them. Returns 0 or -ENOMEM. */
int merged_metrics_check_file(struct merge *merge, struct json_object *header);
/* Once the rows are finished, replaces the metrics' values. Returns 0 or -ENOMEM. */
int merged_metrics_compute(struct merge *merge);
