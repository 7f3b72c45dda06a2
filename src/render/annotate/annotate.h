/* A function's source and instructions, with the samples beside them. */
#pragma once

#include "render/report/report.h"

/* Shows each sampled function of that name, or that it was inlined into, for each event. The name
 * may leave out a C++ function's parameters. Fails with -ENOENT, and names the nearest, if none was
 * sampled. Unless the report has all rows, a long function's cold code is left out. */
int render_annotation(const struct report *report, const char *name, tly_error *error);
