/* A function's unit is its file, and its symbol is "NAME:FIRST_LINE". */
#include "object/python_code.h"

#include "object/internal.h"

struct object *python_code_create(void)
{
    AUTO(guard_object) struct object *object = object_create(PYTHON_PATH, NULL);
    return object && object_map_flat(object) ? TAKE(object) : NULL;
}

bool python_code_add(struct object *object, const char *name, const char *file, unsigned first_line)
{
    struct function function = {
        {python_code_address(object->listed_count, 0), PYTHON_FUNCTION_SIZE},
        intern_format(&object->strings, "%s:%u", name, first_line),
        intern_string(&object->strings, name),
        intern_string(&object->strings, file)};
    if (!function.symbol || !function.name || !function.unit ||
        !ARRAY_PUSH(&object->functions, function))
        return false;
    object->listed_count++;
    return true;
}

bool object_is_python(const struct object *object)
{
    return !strcmp(object->path, PYTHON_PATH);
}

struct function_identity python_code_identity(const struct function *function)
{
    const char *colon = function->unit && *function->unit ? strrchr(function->symbol, ':') : NULL;
    return (struct function_identity){function->name, "", "", colon ? function->unit : "",
                                      colon ? colon + 1 : ""};
}

bool python_code_source(struct object *object, uint64_t address, struct source_frame *frame)
{
    ssize_t number = object_find_function(object, address);
    const struct function *function = number < 0 ? NULL : &object->functions.items[number];
    if (!function || !function->unit || !*function->unit)
        return false;
    *frame = (struct source_frame){function->name, function->unit, python_code_line(address)};
    return true;
}
