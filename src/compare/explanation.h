/* Says why a judged command, and each of its benchmarks, has changed. */
#pragma once

#include "compare/results.h"

/* Finds the causes, functions and paths behind the differences. */
int results_explain(result_list *results, const struct candidate *first,
                    const struct candidate *later, tly_error *error);
