/* Every sample of a recording, in the layout of `perf script`. */
#pragma once

#include "profile/load.h"

#include <stdio.h>

/* `profile` gets the events, their books and the notes, but no stacks. Unless the options say
 * otherwise, inlined functions are named where perf names them: in stacks that were copied. */
int render_script(FILE *out, const char *path, struct profile *profile,
                  const struct profile_options *options, tly_error *error);
