/* Tells the translators which functions of each file are benchmarks, or parts of a harness. */
#pragma once

#include "exact/engine.h"

/* For exact_open and exact_close. */
int benchmark_functions_open(struct exact_engine *engine, tly_error *error);
void benchmark_functions_close(struct exact_engine *engine);
