/* An object's names as bytes. Numbers are 64 bits, little-endian, and strings end with NUL:
 *
 *   version, path, the build ID's size and bytes, and 1 if the file has DWARF or else 0 (*)
 *   the count of segments, and for each its address, offset and size
 *   to the end, for each function its address, size, symbol ("" if none), name ("" if the same),
 *   and "" or, if it is static, "/" and its unit (*)
 *
 * (*) Not in version 1. */
#include "object/internal.h"

#include <endian.h>

enum {
    PORTABLE_VERSION = 2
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
    if (function->unit)
        fprintf(out, "/%s", function->unit);
    putc('\0', out);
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
    write_number(out, object_has_own_dwarf(object));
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

static bool add_function(struct object *object, struct function given)
{
    struct intern *strings = &object->strings;
    const char *symbol = intern_string(strings, given.symbol ?: "");
    const char *name = intern_string(strings, given.name);
    const char *unit = intern_string(strings, given.unit ?: "");
    ssize_t number = symbol && name && unit ? functions_other(object, &given.span) : -1;
    if (number < 0)
        return false;
    object->functions.items[number] =
        (struct function){given.span, *symbol ? symbol : NULL, name, given.unit ? unit : NULL};
    object->has_sought.other_spans = false;
    return ARRAY_PUSH(&object->other_spans, given.span);
}

static bool read_functions(struct object *object, struct cursor *in, uint64_t version)
{
    /* Version 1 does not say which are static. A JIT's function may be compiled many times. */
    const char *unknown_unit = object->build_id.size ? "/" : "";
    while (cursor_left(in)) {
        struct span span = {.address = read_number(in)};
        span.size = read_number(in);
        const char *symbol = cursor_string(in);
        const char *name = cursor_string(in);
        const char *unit = version > 1 ? cursor_string(in) : unknown_unit;
        if (!add_function(object, (struct function){span, symbol, *name ? name : symbol,
                                                    *unit ? unit + 1 : NULL}))
            return false;
    }
    return true;
}

int object_import(struct object **result, const void *bytes, size_t size, tly_error *error)
{
    *result = NULL;
    struct cursor in = cursor_over(bytes, size);
    uint64_t version = read_number(&in);
    if (!version || version > PORTABLE_VERSION)
        return FAIL(error, EINVAL, "the saved names are in an unknown format");
    AUTO(guard_object) struct object *object = object_create(cursor_string(&in), NULL);
    if (!object)
        return FAIL_MEMORY(error);
    struct cursor id = cursor_part(&in, read_number(&in));
    object->build_id = build_id_from(id.at, cursor_left(&id));
    object->had_dwarf = version > 1 && read_number(&in);
    if (!read_segments(object, &in) || !read_functions(object, &in, version))
        return FAIL_MEMORY(error);
    if (in.overrun)
        return FAIL(error, EINVAL, "the saved names of %s are cut short", object->path);
    *result = TAKE(object);
    return 0;
}

int object_merge(struct object *object, const struct object *later, tly_error *error)
{
    ARRAY_EACH (function, &later->functions)
        if (!add_function(object, *function))
            return FAIL_MEMORY(error);
    return 0;
}

bool object_agrees(struct object *file, const struct object *imported)
{
    ARRAY_EACH (function, &imported->functions) {
        ssize_t number = function->symbol ? object_find_function(file, function->span.address) : -1;
        const char *symbol = number < 0 ? NULL : object_function(file, number).symbol;
        if (function->symbol && (!symbol || strcmp(symbol, function->symbol) != 0))
            return false;
    }
    return true;
}

void object_note_missing_file(struct object *imported, const char *cause)
{
    if (imported->had_dwarf)
        object_note_problem(imported, "%s", cause);
}
