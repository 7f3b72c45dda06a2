/* This process's rank in a parallel job, as Open MPI, MPICH or Slurm reports it. */
#pragma once

#include "base/error.h"

struct job_rank {
    int rank, ranks; /* each is -1 if it is not known */
};

struct job_rank launcher_rank(void);

/* Replaces %r, %h, %p and %% by the rank, host, process number and %. If that would still give two
 * ranks one file, the rank is added after a dot. The caller frees the path. */
int launcher_output_path(const char *pattern, char **path, tly_error *error);
