#include "unwind/calls.h"

#include "unwind/code.h"

static struct function part_in(struct object *object, uint64_t linked)
{
    ssize_t number = object_find_function(object, linked);
    return number < 0 ? (struct function){0} : (struct function){object, number};
}

struct function function_part_at(struct walk *walk, uint64_t address)
{
    uint64_t linked;
    return address && walk_enter_mapping(walk, address) && walk->object &&
                   mapping_linked_address(&walk->mapping, address, &linked)
               ? part_in(walk->object, linked)
               : (struct function){0};
}

struct function function_at(struct walk *walk, uint64_t address)
{
    struct function part = function_part_at(walk, address);
    return (struct function){part.object,
                             part.object ? object_whole_function(part.object, part.number) : 0};
}

struct object_function function_bounds(struct function function)
{
    return object_function(function.object, function.number);
}

static const char *name_of(struct function function)
{
    return object_function_name(function.object, function.number) ?: "";
}

bool function_is_stub(struct function function)
{
    return symbol_is_stub(function_bounds(function).symbol);
}

bool call_ends_at(struct walk *walk, uint64_t caller, uint64_t *target)
{
    uint64_t linked;
    *target = 0;
    if (!walk_enter_mapping(walk, caller - 1))
        return false;
    /* Generated code can't be checked, and the kernel calls a signal's handler. */
    if (!walk->object || walk_rule_at(walk, caller - 1)->kind == RULE_SIGNAL)
        return true;
    if (!mapping_linked_address(&walk->mapping, caller - 1, &linked) ||
        !code_follows_call(walk->machine, walk->object, ++linked, target))
        return false;
    *target += *target ? caller - linked : 0;
    return true;
}

static bool stands_for(struct function called, struct function function)
{
    if (!called.object || !function.object)
        return false;
    if (called.object == function.object && !function_is_stub(called))
        return called.number == function.number;
    size_t length = strlen(name_of(function));
    const char *stub = name_of(called);
    return !strncmp(stub, name_of(function), length) && !strcmp(stub + length, "@plt");
}

bool function_leads_to(const struct unwind_machine *machine, struct function from,
                       struct function function, bool with_calls)
{
    uint64_t target;
    for (size_t offset = 0; (target = code_next_exit(machine, from.object, function_bounds(from),
                                                     with_calls, &offset));)
        if (stands_for(part_in(from.object, target), function))
            return true;
    return false;
}

enum call_kind call_classify(const struct unwind_machine *machine, struct function called,
                             struct function function)
{
    if (stands_for(called, function))
        return CALL_OF_FUNCTION;
    /* A function may have several names, so a stub with a different one proves nothing. */
    if (!called.object || !function.object || function_is_stub(called))
        return CALL_UNNAMED;
    return function_leads_to(machine, called, function, false) ? CALL_OF_FUNCTION : CALL_OF_ANOTHER;
}
