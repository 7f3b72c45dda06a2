/* Source lines and inlined frames, from DWARF. libdw's own look-ups need .debug_aranges, which
 * clang leaves out, and walk a whole unit for each address, so units and functions are indexed
 * here. */
#include "object/dies.h"

#include <dwarf.h>

struct source_index {
    Dwarf_Die listed_unit;
    die_spans units; /* once an address is in no listed unit */
    ARRAY(struct unit) indexed;
    struct map by_unit; /* from a unit's offset to its index in `indexed` */
};

void source_index_free(struct source_index *index)
{
    if (!index)
        return;
    ARRAY_EACH (unit, &index->indexed)
        array_free(&unit->functions);
    array_free(&index->indexed);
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

/* The same, with its functions. */
static struct unit *indexed_unit_at(struct object *object, uint64_t address)
{
    Dwarf_Die *die = unit_at(object, address);
    struct source_index *index = object->source;
    uint64_t *known = die ? map_upsert(&index->by_unit, dwarf_dieoffset(die)) : NULL;
    if (known && !*known && ARRAY_PUSH(&index->indexed, (struct unit){*die})) {
        *known = index->indexed.count;
        unit_list_functions(object, ARRAY_LAST(&index->indexed));
    }
    return known && *known ? &index->indexed.items[*known - 1] : NULL;
}

/* Moves `scope` to the block or inlined call directly inside it that holds the address. */
static bool enter_scope(const struct unit *unit, Dwarf_Die *scope, uint64_t address)
{
    if (dwarf_child(scope, scope))
        return false;
    do
        if (die_is_scope(scope) && die_holds(scope, unit->base, address))
            return true;
    while (!dwarf_siblingof(scope, scope));
    return false;
}

/* The function that holds the address, and then each call that is inlined there. Returns
 * how many. */
static size_t find_calls(struct unit *unit, uint64_t address, Dwarf_Die calls[NESTING_LIMIT])
{
    const struct die_span *function = unit ? SPANS_FIND(&unit->functions, address) : NULL;
    if (!function)
        return 0;
    Dwarf_Die scope = calls[0] = function->die;
    size_t depth = 1;
    while (depth < NESTING_LIMIT && enter_scope(unit, &scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[depth++] = scope;
    return depth;
}

size_t source_functions(struct object *object, uint64_t address,
                        const struct function_identity *functions[DEEPEST_INLINING])
{
    Dwarf_Die calls[NESTING_LIMIT];
    struct unit *unit = indexed_unit_at(object, address);
    if (!unit) {
        struct source_frame frames[DEEPEST_INLINING];
        size_t count = object_source_frames(object, address, frames, DEEPEST_INLINING);
        for (size_t i = 0; i < count; i++)
            functions[i] = frames[i].identity;
        return count;
    }
    size_t depth = find_calls(unit, address, calls), count = 0;
    if (!depth)
        return 0;
    for (; depth > 1 && count + 1 < DEEPEST_INLINING; count += functions[count] != NULL)
        functions[count] = die_identity(object, unit, &calls[--depth]);
    functions[count] = die_identity(object, unit, calls);
    return count + 1;
}

static struct source_frame call_site(struct object *object, struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    return (struct source_frame){
        .file = unit_file_of(object, unit, dwarf_attr(call, DW_AT_call_file, &attribute)),
        .line = line};
}

static size_t frames_without_dwarf(struct object *object, uint64_t address,
                                   struct source_frame *frames, size_t capacity)
{
    if (object_is_python(object))
        return python_code_source(object, address, frames);
    if (object->jit)
        return jit_source_line(object, address, frames);
    return object->file.elf ? go_source_frames(object, address, frames, capacity)
                            : carried_source_frames(object, address, frames, capacity);
}

static bool line_without_dwarf(struct object *object, uint64_t address, struct source_frame *line)
{
    struct source_frame frames[DEEPEST_INLINING];
    if (frames_without_dwarf(object, address, frames, DEEPEST_INLINING))
        *line = (struct source_frame){.file = frames->file, .line = frames->line};
    return line->file;
}

bool object_source_line(struct object *object, uint64_t address, struct source_frame *frame)
{
    *frame = (struct source_frame){0};
    Dwarf_Die *unit = unit_at(object, address);
    if (!unit)
        return line_without_dwarf(object, address, frame);
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;
    if (!line || dwarf_lineno(line, &number))
        return false;
    frame->line = number;
    frame->file = unit_file_path(object, unit, dwarf_linesrc(line, NULL, NULL));
    return frame->file;
}

size_t object_source_frames(struct object *object, uint64_t address, struct source_frame *frames,
                            size_t capacity)
{
    struct unit *unit = capacity ? indexed_unit_at(object, address) : NULL;
    if (!unit)
        return capacity ? frames_without_dwarf(object, address, frames, capacity) : 0;
    struct source_frame frame;
    bool has_line = object_source_line(object, address, &frame);
    Dwarf_Die calls[NESTING_LIMIT];
    size_t depth = find_calls(unit, address, calls), count = 0;
    if (!depth) {
        frames[0] = frame;
        return has_line;
    }
    while (depth--) {
        frame.identity = die_identity(object, unit, &calls[depth]);
        frame.function = frame.identity ? frame.identity->name : NULL;
        /* Short of room, keep the last place for the function that was really called. */
        if (count + 1 < capacity || !depth)
            frames[count++] = frame;
        frame = call_site(object, unit, &calls[depth]);
    }
    /* One function has one name in every view: malloc, and not sometimes __libc_malloc. */
    ssize_t number = object_find_function(object, address);
    if (number >= 0 && object_function(object, number).symbol)
        frames[count - 1].function = object_function_name(object, number);
    return count;
}
