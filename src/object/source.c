/* Source lines and inlined frames, from DWARF. libdw's own look-ups need .debug_aranges, which
 * clang leaves out, and walk a whole unit for each address, so units and functions are indexed
 * here. */
#include "object/internal.h"

#include <dwarf.h>

enum {
    NESTING_LIMIT = 128
};

struct die_span {
    struct span span;
    Dwarf_Die die;
};

typedef ARRAY(struct die_span) die_spans;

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

static void add_spans(die_spans *spans, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        bool was_discarded = !start; /* by the linker */
        if (!was_discarded && start < end &&
            !ARRAY_PUSH(spans, (struct die_span){{start, end - start}, *die}))
            return;
    }
}

static void index_units(struct source_index *index, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
        if (die.addr)
            add_spans(&index->units, &die);
    ARRAY_SORT(&index->units, span_order);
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
        index_units(index, dwarf);
    struct die_span *unit = SPANS_FIND(&index->units, address);
    return unit ? &unit->die : NULL;
}

static bool may_define_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_functions(die_spans *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_LIMIT || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_spans(functions, &die);
        if (may_define_functions(tag))
            index_functions(functions, &die, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

static Dwarf_Die *function_at(struct source_index *index, Dwarf_Die *unit, uint64_t address)
{
    uint64_t *place = map_slot(&index->by_unit, dwarf_dieoffset(unit));
    if (place && !*place && ARRAY_PUSH(&index->functions_of_units, (die_spans){0})) {
        *place = index->functions_of_units.count;
        die_spans *functions = ARRAY_LAST(&index->functions_of_units);
        Dwarf_Die split = {0}; /* its entries are in a .dwo file after -gsplit-dwarf */
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        index_functions(functions, split.addr ? &split : unit, 0);
        ARRAY_SORT(functions, span_order);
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
    do {
        int tag = dwarf_tag(scope);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(scope, address) > 0)
            return true;
    } while (!dwarf_siblingof(scope, scope));
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(struct object *object, Dwarf_Die *function)
{
    const char *symbol = text_of(function, DW_AT_linkage_name);
    if (!symbol)
        symbol = text_of(function, DW_AT_MIPS_linkage_name);
    const char *name = symbol ? demangle(&object->strings, symbol) : NULL;
    /* In C a linkage name is only an alias, such as glibc's __GI_ ones. */
    const char *plain = name == symbol ? text_of(function, DW_AT_name) : NULL;
    return plain ? plain : name;
}

static const char *full_path(struct object *object, Dwarf_Die *unit, const char *file)
{
    const char *folder = file && *file != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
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
    const Dwarf_Die *function = function_at(object->source, unit, address);
    if (!function) {
        frames[0] = place;
        return has_line;
    }
    Dwarf_Die calls[NESTING_LIMIT], scope = calls[0] = *function;
    size_t depth = 1, count = 0;
    while (depth < NESTING_LIMIT && enter_scope(&scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[depth++] = scope;
    while (depth--) {
        place.function = name_of(object, &calls[depth]);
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
