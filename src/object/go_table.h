/* The table by which Go's runtime names and unwinds its own code, .gopclntab. Stripping leaves it.
 * Its layout changed in Go 1.16, 1.18 and 1.20, and each of those is read. */
#pragma once

#include "object/object.h"

struct go_table;

void go_table_free(struct go_table *table);

/* Adds the functions to the object's list. */
void go_list_functions(struct object *object);
/* Appends the functions of that name. Returns 0 or -ENOMEM. */
int go_find_symbol(struct object *object, const char *name, symbol_list *found);
/* As object_source_frames. */
size_t go_source_frames(struct object *object, uint64_t address, struct source_frame *frames,
                        size_t capacity);

struct go_frame {
    uint32_t size; /* by how much the function has lowered the stack pointer */
    bool is_outermost;
    bool switches_stack; /* so its size may not lead to its caller */
};

/* False outside Go code. */
bool go_frame_at(struct object *object, uint64_t address, struct go_frame *frame);
