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
    struct map generated_code; /* by process, a struct map of addresses that are in no file */
};

/* Marks the functions of a call chain, which has its PERF_CONTEXT_ markers. */
int embedded_names_keep(struct embedded_names *names, pid_t pid, const uint64_t *chain,
                        size_t length);
/* A JIT's map is read only at the last export, since it keeps growing. */
int embedded_names_export(struct embedded_names *names, bool is_last);
void embedded_names_free(struct embedded_names *names);
