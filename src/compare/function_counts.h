/* An exact run's instructions, or one simulated event, by function and by path of calls, under the
 * names that two builds have in common. */
#pragma once

#include "base/intern.h"
#include "exact/charges.h"
#include "exact/profile.h"

/* All but the name only tell it from its namesakes, and may be "". */
struct function_name {
    const char *name;
    const char *parameters;
    const char *unit;   /* the source file of a static function */
    const char *object; /* the file's name; "" in a baseline that has only names */
};

struct counted_function {
    struct function_name called;
    uint64_t cost;
};

struct counted_path {
    uint32_t parent; /* an earlier path plus one, or 0 */
    uint32_t function;
    uint64_t cost; /* in the function itself */
};

enum {
    COUNTED_PATH_LIMIT = 1 << 18 /* further paths count as their callers */
};

/* The bytes of a path's rep instructions are the cost of a callee of this name, so that whatever
 * adds, saves or divides paths keeps them. */
#define REP_FUNCTION "[rep bytes]"

/* A zeroed one is empty. */
struct function_counts {
    const char *event; /* the simulated one, or NULL for instructions */
    ARRAY(struct counted_function) functions;
    ARRAY(struct counted_path) paths;
    struct intern strings, function_keys;
    struct map path_numbers;
    struct intern file_paths;
    ARRAY(struct counted_file {
        struct object *object; /* NULL where there is no file */
        struct map functions;  /* our number plus one, by the object's plus one */
    }) files;                  /* by the path's number */
};

/* These two add to a function or a path, and return its number or -ENOMEM. */
ssize_t function_counts_add(struct function_counts *counts, struct function_name called,
                            uint64_t cost);
ssize_t function_counts_add_path(struct function_counts *counts, struct counted_path path);

int function_counts_add_all(struct function_counts *counts, const struct function_counts *added,
                            tly_error *error);
/* Costs wrap around, so what is added afterwards gives a difference. */
void function_counts_negate(struct function_counts *counts);
/* Gives only the bytes of rep instructions, each as its caller's cost, or else all but those. */
int function_counts_select(struct function_counts *selected, const struct function_counts *counts,
                           bool wants_rep, tly_error *error);

int function_counts_add_block(struct function_counts *counts, const struct exact_block *block,
                              tly_error *error);
int function_counts_add_charge(struct function_counts *counts, const struct exact_charge *charge,
                               tly_error *error);
/* Gets each cost that is added to a path in an account (exact/account.h). Returns 0 or -ENOMEM. */
typedef int path_cost_visitor(void *context, uint64_t account, uint32_t path, uint64_t cost);
int function_counts_add_tree(struct function_counts *counts, const struct exact_tree *tree,
                             path_cost_visitor *visit, void *context, tly_error *error);
/* Call it when a run has ended: the next may find other files at the same paths. */
void function_counts_close_objects(struct function_counts *counts);
void function_counts_free(struct function_counts *counts);
