/* Writes the names of sampled functions into the recording, so that it can be read elsewhere. */
#pragma once

#include "record/processes.h"

/* A zeroed one is empty, once `processes` is set. */
struct embedded_names {
    struct processes *processes;
    struct map changed; /* the objects that have more to export */
    struct object *kernel;
    bool has_tried_kernel;
    struct map kernel_addresses; /* not named yet */
    uint64_t chains, kernel_chains;
    struct map foreign_files; /* the objects met in processes with a root of their own */
};

/* Marks the functions of a call chain, which has its PERF_CONTEXT_ markers. */
int embedded_names_keep(struct embedded_names *names, pid_t pid, const uint64_t *chain,
                        size_t length);
/* Lines are looked up only at the last export, since reading debug information takes long. */
int embedded_names_export(struct embedded_names *names, bool is_last);
void embedded_names_free(struct embedded_names *names);
