/* For the targets that lead to metrics. */
#pragma once

#include "catalog/catalog.h"

/* Plans what `-M text` asks for and, if that is accepted, computes it from made-up counts. */
void fuzz_compute_metrics(const char *text, struct catalog *catalog);
