/* An object's names as bytes. Numbers are 64 bits, little-endian, and strings end with NUL:
 *
 *   version, path, the build ID's size and bytes, and 1 if the file has DWARF or else 0 (*)
 *   the count of segments, and for each its address, offset and size
 *   to the end, for each function its address, size, symbol ("" if none), name ("" if the same),
 *   and "" or, if it is static, "/" and its unit (*)
 *
 * (*) Not in version 1. Two more versions have other entries in place of the functions: see
 * jit_code.c and carried_source.c. */
#include "object/jit_code.h"

#include <endian.h>

enum {
    VERSION_OF_FUNCTIONS = 2,
    VERSION_OF_JIT_CODE = 3,
    VERSION_OF_SOURCE = 4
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

void portable_write_number(FILE *out, uint64_t number)
{
    number = htole64(number);
    fwrite(&number, sizeof number, 1, out);
}

void portable_write_string(FILE *out, const char *text)
{
    fwrite(text, strlen(text) + 1, 1, out);
}

static void write_function(FILE *out, const struct function *function, const char *name)
{
    const char *symbol = function->symbol ? function->symbol : "";
    portable_write_number(out, function->span.address);
    portable_write_number(out, function->span.size);
    portable_write_string(out, symbol);
    portable_write_string(out, strcmp(name, symbol) ? name : "");
    if (function->unit)
        fprintf(out, "/%s", function->unit);
    putc('\0', out);
}

static void write_marked(struct object *object, FILE *out)
{
    ARRAY_EACH (number, &object->unexported) {
        if (object->jit)
            jit_write_code(object, *number, out);
        else
            write_function(out, &object->functions.items[*number],
                           object_function_name(object, *number));
    }
    object->unexported.count = 0;
}

/* Of the source at `addresses` or, if that is NULL, of the marked functions. */
static int export(struct object *object, const struct map *addresses, void **bytes, size_t *size,
                  tly_error *error)
{
    *bytes = NULL;
    *size = 0;
    if (!(addresses ? addresses->count : object->unexported.count))
        return 0;
    AUTO_FREE char *buffer = NULL;
    FILE *out = open_memstream(&buffer, size);
    if (!out)
        return FAIL_MEMORY(error);
    portable_write_number(out, addresses     ? VERSION_OF_SOURCE
                               : object->jit ? VERSION_OF_JIT_CODE
                                             : VERSION_OF_FUNCTIONS);
    portable_write_string(out, object->path);
    portable_write_number(out, object->build_id.size);
    fwrite(object->build_id.bytes, 1, object->build_id.size, out);
    portable_write_number(out, object_has_own_dwarf(object));
    portable_write_number(out, object->segments.count);
    ARRAY_EACH (segment, &object->segments) {
        portable_write_number(out, segment->address);
        portable_write_number(out, segment->offset);
        portable_write_number(out, segment->size);
    }
    if (addresses) {
        MAP_EACH (entry, addresses)
            carried_source_write(object, entry->key, out);
    } else {
        write_marked(object, out);
    }
    bool has_failed = ferror(out);
    if (fclose(out) || has_failed)
        return FAIL_MEMORY(error);
    *bytes = TAKE(buffer);
    return 0;
}

int object_export(struct object *object, void **bytes, size_t *size, tly_error *error)
{
    return export(object, NULL, bytes, size, error);
}

int object_export_source(struct object *object, const struct map *addresses, void **bytes,
                         size_t *size, tly_error *error)
{
    return export(object, addresses, bytes, size, error);
}

uint64_t portable_read_number(struct cursor *in)
{
    return le64toh(cursor_u64(in));
}

static bool read_segments(struct object *object, struct cursor *in)
{
    for (uint64_t count = portable_read_number(in); count && !in->overrun; count--) {
        struct segment segment = {.address = portable_read_number(in)};
        segment.offset = portable_read_number(in);
        segment.size = portable_read_number(in);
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
        struct span span = {.address = portable_read_number(in)};
        span.size = portable_read_number(in);
        const char *symbol = cursor_string(in);
        const char *name = cursor_string(in);
        const char *unit = version > 1 ? cursor_string(in) : unknown_unit;
        if (!add_function(object, (struct function){span, symbol, *name ? name : symbol,
                                                    *unit ? unit + 1 : NULL}))
            return false;
    }
    return true;
}

static bool read_entries(struct object *object, struct cursor *in, uint64_t version)
{
    if (version <= VERSION_OF_FUNCTIONS)
        return read_functions(object, in, version);
    if (version == VERSION_OF_JIT_CODE && !jit_start(object))
        return false;
    while (cursor_left(in))
        if ((object->jit ? jit_read_code(object, in) : carried_source_read(object, in)) < 0)
            return false;
    return true;
}

int object_import(struct object **result, const void *bytes, size_t size, tly_error *error)
{
    *result = NULL;
    struct cursor in = cursor_over(bytes, size);
    uint64_t version = portable_read_number(&in);
    if (!version || version > VERSION_OF_SOURCE)
        return FAIL(error, EINVAL, "the saved names are in an unknown format");
    AUTO(guard_object) struct object *object = object_create(cursor_string(&in), NULL);
    if (!object)
        return FAIL_MEMORY(error);
    struct cursor id = cursor_part(&in, portable_read_number(&in));
    object->build_id = build_id_from(id.at, cursor_left(&id));
    object->had_dwarf = version > 1 && portable_read_number(&in);
    if (!read_segments(object, &in) || !read_entries(object, &in, version))
        return FAIL_MEMORY(error);
    if (in.overrun)
        return FAIL(error, EINVAL, "the saved names of %s are cut short", object->path);
    *result = TAKE(object);
    return 0;
}

int object_merge(struct object *object, const struct object *later, tly_error *error)
{
    if (object->jit || later->jit)
        return jit_merge(object, later) < 0 ? FAIL_MEMORY(error) : 0;
    if (carried_source_merge(object, later) < 0)
        return FAIL_MEMORY(error);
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
    if (imported->had_dwarf && !imported->carried_source.count)
        object_note_problem(imported, "%s", cause);
}
