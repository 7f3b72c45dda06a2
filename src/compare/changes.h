/* Where two exact runs differ: in which functions, and on which paths of calls. */
#pragma once

#include "compare/function_counts.h"

struct function_change {
    const char *name; /* with what tells it from its namesakes, if it has any */
    int64_t cost;
};

struct path_change {
    const char *const *names; /* from the root */
    size_t depth;
    /* In its last function, and below that on paths that have no row of their own. */
    int64_t cost;
};

/* Each list has the largest change first, and adds up to the whole difference. There are no paths
 * if either run lacks them. A zeroed one is empty. */
struct changes {
    ARRAY(struct function_change) functions;
    ARRAY(struct path_change) paths;
    struct intern storage;
};

int changes_find(struct changes *changes, const struct function_counts *from,
                 const struct function_counts *to, tly_error *error);
/* Adds a row for what the lists lack of `total`, since they come from other runs than that does. */
int changes_balance(struct changes *changes, int64_t total, bool is_noisy, tly_error *error);
void changes_free(struct changes *changes);
