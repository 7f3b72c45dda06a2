/* The recorded processes that generate code. Their perf maps and jitdump files are read as they
 * grow, which is the only way to date a map's lines. */
#pragma once

#include "record/output.h"
#include "record/roots.h"

/* A zeroed one is empty, once the first two fields are set. */
struct jits {
    struct output *output;
    const struct roots *roots;
    struct map by_process; /* to a struct jit */
    uint64_t next_read_ns; /* 0 while there is nothing to follow */
    uint64_t exports;
};

/* Unless they say otherwise, these return 0 or describe a failure in the output's error. */

/* The process has mapped code that is in no object, from this path. */
int jits_add(struct jits *jits, pid_t pid, const char *path, uint64_t time);
int jits_fork(struct jits *jits, pid_t parent, pid_t child);
/* The process has ended, or started another program. */
int jits_end(struct jits *jits, pid_t pid);
/* Reads what is new in the files, if it is time to. */
int jits_read(struct jits *jits);

/* Marks an address that is in no object, for jits_export. False if memory ran out. */
bool jits_keep(struct jits *jits, pid_t pid, uint64_t address);
int jits_export(struct jits *jits, bool is_last);
/* The object with this path, or NULL. It goes on growing, and lives until jits_free. */
struct object *jits_lend(struct jits *jits, const char *path);
void jits_free(struct jits *jits);
