/* A function's source and instructions, with the samples beside them. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Shows each sampled function of that name, or that it was inlined into, for each event. The name
 * may leave out a C++ function's parameters. Fails with -ENOENT, and names the nearest, if none was
 * sampled. */
int render_annotation(FILE *out, const struct profile *profile, const char *name, tly_error *error);
