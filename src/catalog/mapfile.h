/* Finds a CPU's folder in a catalog. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* 1 if the identifier matches the first column of a mapfile, 0 if not, or -EINVAL. */
int catalog_id_matches(const char *pattern, const char *id);

struct catalog_folders {
    char model[PATH_MAX];        /* the CPU's own files */
    char architecture[PATH_MAX]; /* the files that ArchStdEvent refers to */
};

/* `root` is pmu-events, its arch folder, an architecture's, or a model's. Fails with -ENODATA if it
 * has nothing for this CPU. */
int catalog_locate(struct catalog_folders *folders, const char *root, const char *id,
                   tly_error *error);
