/* Which function a return address came from calling. Addresses are those at run time, and looking
 * one up makes the walk enter its mapping. */
#pragma once

#include "unwind/walk.h"

/* The object is NULL if no function is known. */
struct function {
    struct object *object;
    size_t number;
};

/* A part that a compiler moved away counts as the function that it came from, or as its own. */
struct function function_at(struct walk *walk, uint64_t address);
struct function function_part_at(struct walk *walk, uint64_t address);

/* These need known functions. */
struct object_function function_bounds(struct function function);
bool function_is_stub(struct function function);
/* Whether `from` has a direct jump to the function or its stub; see code_next_exit. */
bool function_leads_to(const struct unwind_machine *machine, struct function from,
                       struct function function, bool with_calls);

enum call_kind {
    CALL_NONE,
    CALL_UNNAMED, /* it may have reached any function */
    CALL_OF_FUNCTION,
    CALL_OF_ANOTHER, /* which may have come here by an indirect jump, or by several */
    CALL_KINDS
};

/* Whether a call ends at `caller`. `target` becomes what it calls, or 0 if that is unknown. */
bool call_ends_at(struct walk *walk, uint64_t caller, uint64_t *target);
/* What a call of `called` is to `function`. */
enum call_kind call_classify(const struct unwind_machine *machine, struct function called,
                             struct function function);
