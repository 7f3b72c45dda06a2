/* An exact run's instructions by function name, which is what two builds have in common. */
#pragma once

#include "base/intern.h"
#include "exact/profile.h"

/* A zeroed one is empty. */
struct function_counts {
    struct intern names;
    ARRAY(uint64_t) instructions; /* by the name's number */
    struct intern paths;
    ARRAY(struct object *) objects; /* by the path's number; NULL where there is no file */
};

int function_counts_add(struct function_counts *counts, const char *name, uint64_t instructions,
                        tly_error *error);
int function_counts_add_block(struct function_counts *counts, const struct exact_block *block,
                              tly_error *error);
/* Call it when a run has ended: the next may find other files at the same paths. */
void function_counts_close_objects(struct function_counts *counts);
void function_counts_free(struct function_counts *counts);

struct function_change {
    const char *name;
    int64_t instructions;
};

typedef ARRAY(struct function_change) function_changes;

/* Appends the functions whose counts differ, the largest change first. */
int function_counts_changes(const struct function_counts *from, const struct function_counts *to,
                            function_changes *changes, tly_error *error);
