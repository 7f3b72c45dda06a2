/* One event's counts on the PMU beside its exact count, for people and for programs. */
#pragma once

#include "measure/verify.h"

#include <stdio.h>

void verification_write_text(FILE *out, const struct verification *result, size_t event);
void verification_write_json(FILE *out, const struct verification *result, size_t event);
