/* Tells the translators which functions of each file are benchmarks, or parts of a harness. */
#pragma once

#include "exact/engine.h"

/* For exact_open and exact_close. */
int benchmark_functions_open(struct exact_engine *engine, tly_error *error);
void benchmark_functions_close(struct exact_engine *engine);

/* The pattern_bit of each pattern that has matched a function. */
uint64_t benchmark_functions_matched(const struct exact_engine *engine);
