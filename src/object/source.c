/* Source lines and inlined frames, from DWARF. libdw's own look-ups need .debug_aranges, which
 * clang leaves out, and walk a whole unit for each address, so units and functions are indexed
 * here. */
#include "object/dies.h"

#include <dwarf.h>

struct source_index {
    Dwarf_Die listed_unit;
    die_spans units; /* once an address is in no listed unit */
    ARRAY(die_spans) functions_of_units;
    struct map by_unit; /* from a unit's offset to its place in `functions_of_units` */
};

void source_index_free(struct source_index *index)
{
    if (!index)
        return;
    ARRAY_EACH (functions, &index->functions_of_units)
        array_free(functions);
    array_free(&index->functions_of_units);
    array_free(&index->units);
    map_free(&index->by_unit);
    free(index);
}

/* .debug_aranges spares a visit to each of the thousands of units of a library such as libc. */
static bool find_listed_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_Aranges *ranges;
    Dwarf_Addr start;
    Dwarf_Off offset;
    return !dwarf_getaranges(dwarf, &ranges, NULL) &&
           !dwarf_getarangeinfo(dwarf_getarange_addr(ranges, address), &start, NULL, &offset) &&
           start /* 0 if the linker discarded it */ && dwarf_offdie(dwarf, offset, unit);
}

/* The unit holds until the next call. */
static Dwarf_Die *unit_at(struct object *object, uint64_t address)
{
    Dwarf *dwarf = object_dwarf(object);
    if (!dwarf || (!object->source && !(object->source = calloc(1, sizeof *object->source))))
        return NULL;
    struct source_index *index = object->source;
    if (!object->has_sought.source && find_listed_unit(dwarf, address, &index->listed_unit))
        return &index->listed_unit;
    if (!EXCHANGE(object->has_sought.source, true))
        dies_list_units(&index->units, dwarf);
    struct die_span *unit = SPANS_FIND(&index->units, address);
    return unit ? &unit->die : NULL;
}

static Dwarf_Die *function_at(struct source_index *index, Dwarf_Die *unit, uint64_t address)
{
    uint64_t *place = map_slot(&index->by_unit, dwarf_dieoffset(unit));
    if (place && !*place && ARRAY_PUSH(&index->functions_of_units, (die_spans){0})) {
        *place = index->functions_of_units.count;
        dies_list_functions(ARRAY_LAST(&index->functions_of_units), unit);
    }
    struct die_span *function =
        place && *place ? SPANS_FIND(&index->functions_of_units.items[*place - 1], address) : NULL;
    return function ? &function->die : NULL;
}

/* Moves `scope` to the block or inlined call directly inside it that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    if (dwarf_child(scope, scope))
        return false;
    do
        if (die_is_scope(scope) && dwarf_haspc(scope, address) > 0)
            return true;
    while (!dwarf_siblingof(scope, scope));
    return false;
}

/* The function that holds the address, and then each call that is inlined there. Returns
 * how many. */
static size_t find_calls(struct object *object, Dwarf_Die *unit, uint64_t address,
                         Dwarf_Die calls[NESTING_LIMIT])
{
    const Dwarf_Die *function = unit ? function_at(object->source, unit, address) : NULL;
    if (!function)
        return 0;
    Dwarf_Die scope = calls[0] = *function;
    size_t depth = 1;
    while (depth < NESTING_LIMIT && enter_scope(&scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[depth++] = scope;
    return depth;
}

size_t source_inlined_functions(struct object *object, uint64_t address, const char **names,
                                size_t capacity)
{
    Dwarf_Die calls[NESTING_LIMIT];
    size_t depth = find_calls(object, unit_at(object, address), address, calls), count = 0;
    for (; depth > 1 && count < capacity; count += names[count] != NULL)
        names[count] = die_function_name(object, &calls[--depth]);
    return count;
}

static const char *full_path(struct object *object, Dwarf_Die *unit, const char *file)
{
    const char *folder = file && *file != '/' ? die_text(unit, DW_AT_comp_dir) : NULL;
    return folder && *folder == '/' ? intern_format(&object->strings, "%s/%s", folder, file) : file;
}

static struct source_frame call_site(struct object *object, Dwarf_Die *unit, Dwarf_Die *call)
{
    struct source_frame site = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number))
        site.line = number;
    if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) &&
        !dwarf_getsrcfiles(unit, &files, NULL))
        site.file = full_path(object, unit, dwarf_filesrc(files, number, NULL, NULL));
    return site;
}

bool object_source_line(struct object *object, uint64_t address, struct source_frame *frame)
{
    *frame = (struct source_frame){0};
    Dwarf_Die *unit = unit_at(object, address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
    int number;
    if (!line || dwarf_lineno(line, &number))
        return false;
    frame->line = number;
    frame->file = full_path(object, unit, dwarf_linesrc(line, NULL, NULL));
    return frame->file;
}

size_t object_source_frames(struct object *object, uint64_t address, struct source_frame *frames,
                            size_t capacity)
{
    Dwarf_Die *unit = capacity ? unit_at(object, address) : NULL;
    if (!unit)
        return 0;
    struct source_frame place;
    bool has_line = object_source_line(object, address, &place);
    Dwarf_Die calls[NESTING_LIMIT];
    size_t depth = find_calls(object, unit, address, calls), count = 0;
    if (!depth) {
        frames[0] = place;
        return has_line;
    }
    while (depth--) {
        place.function = die_function_name(object, &calls[depth]);
        /* Short of room, keep the last place for the function that was really called. */
        if (count + 1 < capacity || !depth)
            frames[count++] = place;
        place = call_site(object, unit, &calls[depth]);
    }
    /* One function has one name in every view: malloc, and not sometimes __libc_malloc. */
    ssize_t number = object_find_function(object, address);
    if (number >= 0 && object_function(object, number).symbol)
        frames[count - 1].function = object_function_name(object, number);
    return count;
}
