/* An object's names as bytes. Numbers are 64 bits, little-endian, and strings end with NUL:
 *
 *   version, path, the build ID's size and bytes
 *   the count of segments, and for each its address, offset and size
 *   to the end, for each function its address, size, symbol ("" if none) and name ("" if
 * the same) */
#include "object/internal.h"

#include <endian.h>

enum {
    PORTABLE_VERSION = 1
};

void object_keep_function(struct object *object, uint64_t address)
{
    ssize_t number = object_find_function(object, address);
    if (number < 0)
        return;
    struct function *function = &object->functions.items[number];
    if (function->is_kept && span_holds(&function->span, address))
        return;
    /* Unwind tables may give a function more code than its symbol does, and they don't travel. */
    function->span.size = MAX(function->span.size, address - function->span.address + 1);
    function->is_kept = ARRAY_PUSH(&object->unexported, number);
}

static void write_number(FILE *out, uint64_t number)
{
    number = htole64(number);
    fwrite(&number, sizeof number, 1, out);
}

static void write_string(FILE *out, const char *text)
{
    fwrite(text, strlen(text) + 1, 1, out);
}

static void write_function(FILE *out, const struct function *function, const char *name)
{
    const char *symbol = function->symbol ? function->symbol : "";
    write_number(out, function->span.address);
    write_number(out, function->span.size);
    write_string(out, symbol);
    write_string(out, strcmp(name, symbol) ? name : "");
}

int object_export(struct object *object, void **bytes, size_t *size, tly_error *error)
{
    *bytes = NULL;
    *size = 0;
    if (!object->unexported.count)
        return 0;
    AUTO_FREE char *buffer = NULL;
    FILE *out = open_memstream(&buffer, size);
    if (!out)
        return FAIL_MEMORY(error);
    write_number(out, PORTABLE_VERSION);
    write_string(out, object->path);
    write_number(out, object->build_id.size);
    fwrite(object->build_id.bytes, 1, object->build_id.size, out);
    write_number(out, object->segments.count);
    ARRAY_EACH (segment, &object->segments) {
        write_number(out, segment->address);
        write_number(out, segment->offset);
        write_number(out, segment->size);
    }
    ARRAY_EACH (number, &object->unexported)
        write_function(out, &object->functions.items[*number],
                       object_function_name(object, *number));
    bool has_failed = ferror(out);
    if (fclose(out) || has_failed)
        return FAIL_MEMORY(error);
    object->unexported.count = 0;
    *bytes = TAKE(buffer);
    return 0;
}

static uint64_t read_number(struct cursor *in)
{
    return le64toh(cursor_u64(in));
}

static bool read_segments(struct object *object, struct cursor *in)
{
    for (uint64_t count = read_number(in); count && !in->overrun; count--) {
        struct segment segment = {.address = read_number(in)};
        segment.offset = read_number(in);
        segment.size = read_number(in);
        if (!ARRAY_PUSH(&object->segments, segment))
            return false;
    }
    return true;
}

static bool add_function(struct object *object, struct span span, const char *symbol,
                         const char *name)
{
    symbol = intern_string(&object->strings, symbol ? symbol : "");
    name = intern_string(&object->strings, name);
    ssize_t number = symbol && name ? functions_other(object, &span) : -1;
    if (number < 0)
        return false;
    object->functions.items[number] = (struct function){span, *symbol ? symbol : NULL, name};
    object->has_sought.other_spans = false;
    return ARRAY_PUSH(&object->other_spans, span);
}

static bool read_functions(struct object *object, struct cursor *in)
{
    while (cursor_left(in)) {
        struct span span = {.address = read_number(in)};
        span.size = read_number(in);
        const char *symbol = cursor_string(in);
        const char *name = cursor_string(in);
        if (!add_function(object, span, symbol, *name ? name : symbol))
            return false;
    }
    return true;
}

int object_import(struct object **result, const void *bytes, size_t size, tly_error *error)
{
    *result = NULL;
    struct cursor in = cursor_over(bytes, size);
    if (read_number(&in) != PORTABLE_VERSION)
        return FAIL(error, EINVAL, "the saved names are in an unknown format");
    AUTO(guard_object) struct object *object = object_create(cursor_string(&in), NULL);
    if (!object)
        return FAIL_MEMORY(error);
    struct cursor id = cursor_part(&in, read_number(&in));
    object->build_id = build_id_from(id.at, cursor_left(&id));
    if (!read_segments(object, &in) || !read_functions(object, &in))
        return FAIL_MEMORY(error);
    if (in.overrun)
        return FAIL(error, EINVAL, "the saved names of %s are cut short", object->path);
    *result = TAKE(object);
    return 0;
}

int object_merge(struct object *object, const struct object *later, tly_error *error)
{
    ARRAY_EACH (function, &later->functions)
        if (!add_function(object, function->span, function->symbol, function->name))
            return FAIL_MEMORY(error);
    return 0;
}
