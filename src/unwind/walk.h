/* One walk up a stack. */
#pragma once

#include "unwind/frame.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

enum {
    WORD = sizeof(uint64_t),
    FRAME_RECORD_SIZE = 2 * WORD
};

struct walk {
    struct unwinder *unwinder;
    const struct unwind_machine *machine;
    unwind_locator *locate;
    void *context;
    uint64_t *stack_pointers; /* gets each frame's, unless it is NULL */
    struct stack_copy stack;
    struct frame frame;
    struct mapping mapping; /* the last one found, which often holds the caller too */
    struct object *object;  /* of that mapping */
    uint64_t object_key;
    bool is_interrupted;      /* the program counter is exact, and not a return address */
    bool came_by_record;      /* the last step followed a frame pointer */
    bool lacks_frame_pointer; /* and the link register: no frame has restored them yet */
};

bool walk_enter_mapping(struct walk *walk, uint64_t address);
/* For an address in the mapping that it has entered. */
const struct unwind_rule *walk_rule_at(struct walk *walk, uint64_t address);

/* Moves to the caller in the record that the frame pointer leads to. */
bool walk_step_by_record(struct walk *walk);

/* Appends the walk's own frame and those of its callers. */
enum unwind_end walk_up(struct walk *walk, uint64_t *frames, size_t capacity, size_t *count);
