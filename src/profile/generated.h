/* Names for generated code, which depend on the sample's process and time. */
#pragma once

#include "object/spaces.h"

struct names;

/* A process that has generated code, its own or its parent's. */
struct generator {
    int32_t pid, parent; /* the parent is 0 unless it is one too */
    uint64_t forked;
    const char *dump;      /* the path of its jitdump file, or NULL */
    const char *advice;    /* what would make its runtime list the code, or NULL */
    const char *problem;   /* why there is no such list, or NULL */
    bool is_refused;       /* there is a list that can't be read, so the advice would not help */
    struct module *module; /* NULL until it is needed */
    struct map locations;  /* of the addresses whose code never changes */
};

/* These return 0 or -ENOMEM. The first takes note of any file that a process maps. */
int generated_see_file(struct names *names, int32_t pid, const char *path);
int generated_fork(struct names *names, int32_t parent, int32_t child, uint64_t time);

/* The module for the code that a process generates. NULL if memory ran out. */
struct module *generated_module(struct names *names, int32_t pid);
/* Reads that code from the process's files, as they are now. */
int generated_open(struct names *names, int32_t pid, struct object **object, tly_error *error);
/* The location of an address of the present sample, in memory that `mapper` mapped; or -ENOMEM. */
ssize_t generated_locate(struct names *names, int32_t mapper, uint64_t address);
