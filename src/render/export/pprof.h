/* A profile as `go tool pprof` reads it: a protocol buffer, compressed with gzip. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Each event gives two columns: the sum of its periods, and its samples. It has lines if the
 * profile was loaded with them. `out` must have a descriptor. */
int render_pprof(FILE *out, const struct profile *profile, tly_error *error);
