/* The metrics that need no catalog. */
#pragma once

#include "catalog/catalog.h"

/* Stands for a CPU's ID under --simulate. */
#define SIMULATED_CPU "simulated"

/* Ends with a NULL name. Of those with one name, the first that fits the CPU applies. One with no
 * description is only a part of others. */
extern const struct metric_definition builtin_metrics[];

/* If this is a first-level top-down metric, what it means for its share to be the largest. */
const char *topdown_remark(const char *metric);
