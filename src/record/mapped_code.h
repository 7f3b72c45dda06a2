/* Finds and opens the exact file that a recorded process has mapped. */
#pragma once

#include "object/object.h"
#include "object/spaces.h"
#include "os/perf/decode.h"
#include "record/roots.h"

struct code_mapping {
    struct sample_id origin;
    uint64_t start, size, offset;
    uint32_t protection, flags;
    const char *path;
    struct build_id build_id; /* if the kernel gave one */
    uint16_t misc;
    /* These tell whether a file with no build ID is still the one. Each is 0 if unknown. */
    uint64_t inode;
    uint64_t mapped_ns; /* on CLOCK_REALTIME */
};

/* The mapping's module, with its object if the file can be reached. NULL if memory ran out. */
struct module *mapped_module(struct spaces *spaces, const struct roots *roots,
                             const struct code_mapping *mapping);

/* Huge-page helpers put a copy of a file's code where the code was. Whether this memory, which
 * has no object of its own, holds the code that `original` would have there. */
bool mapped_is_copy(pid_t pid, const struct mapping *original);
