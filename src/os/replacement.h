/* Writing a file so that readers see all of the old one or all of the new, whatever happens. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct replacement {
    const char *path;
    char *draft;
    FILE *out;
};

/* Call replacement_close whatever it returns. */
int replacement_open(struct replacement *file, const char *path, tly_error *error);
int replacement_commit(struct replacement *file, tly_error *error);
/* Throws away what was not committed. */
void replacement_close(struct replacement *file);
