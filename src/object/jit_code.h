/* What the files about generated code share. */
#pragma once

#include "object/internal.h"
#include "object/jit.h"

struct jit_line {
    struct span span;
    const char *file; /* among the object's strings */
    uint32_t line;
};

/* One piece of code, which came to its addresses at some time from `earliest` to `latest`. */
struct jit_load {
    struct span span; /* at run time */
    uint64_t earliest, latest;
    uint64_t serial; /* orders those of one time */
};

/* These return 0 or -ENOMEM. The load's serial is 0 for the next one. */
int jit_add_code(struct object *object, struct jit_load load, const char *name);
/* For the code that was added last: from `offset` on it has this line. Offsets must not fall. */
int jit_add_line(struct object *object, uint64_t offset, const char *file, uint32_t line);
/* Adds a copy of the code that is at `from`. */
int jit_move_code(struct object *object, struct jit_load load, uint64_t from);

/* For portable.c. The last two return 0 or -ENOMEM. */
void jit_write_code(struct object *object, size_t number, FILE *out);
int jit_read_code(struct object *object, struct cursor *in);
int jit_merge(struct object *object, const struct object *later);
