#include "object/dies.h"

#include <dwarf.h>

/* As dwarf_ranges. It counts from 0 in a packed unit, until the list gives a base of its own. */
struct range_walk {
    ptrdiff_t at;
    Dwarf_Addr base, start, end;
};

static bool next_range(struct range_walk *walk, Dwarf_Die *die, Dwarf_Addr base)
{
    walk->at = dwarf_ranges(die, walk->at, &walk->base, &walk->start, &walk->end);
    if (walk->at > 0 && base && !walk->base && dwarf_hasattr(die, DW_AT_ranges)) {
        walk->start += base;
        walk->end += base;
    }
    return walk->at > 0;
}

void die_add_spans(die_spans *spans, Dwarf_Die *die, Dwarf_Addr base)
{
    for (struct range_walk range = {0}; next_range(&range, die, base);) {
        bool was_discarded = !range.start; /* by the linker */
        if (!was_discarded && range.start < range.end &&
            !ARRAY_PUSH(spans, (struct die_span){{range.start, range.end - range.start}, *die}))
            return;
    }
}

bool die_holds(Dwarf_Die *die, Dwarf_Addr base, uint64_t address)
{
    for (struct range_walk range = {0}; next_range(&range, die, base);)
        if (range.start <= address && address < range.end)
            return true;
    return false;
}

void dies_list_units(die_spans *units, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
        if (die.addr)
            die_add_spans(units, &die, 0);
    ARRAY_SORT(units, span_order);
}

static bool is_in_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

/* The members of types are most of a unit's entries, and in C none is a function. */
static bool may_define_functions(int tag, bool has_methods)
{
    if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type)
        return has_methods;
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_lexical_block;
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, bool has_methods, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_LIMIT || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            die_add_spans(&unit->functions, &die, unit->base);
        if (may_define_functions(tag, has_methods))
            index_functions(unit, &die, has_methods, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

/* After -gsplit-dwarf the program has only a skeleton of each unit. */
static bool find_split_unit(struct object *object, struct unit *unit, Dwarf_Die *split)
{
    if (package_find_unit(object, &unit->die, split)) {
        dwarf_lowpc(&unit->die, &unit->base);
        return true;
    }
    *split = (Dwarf_Die){0};
    dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
    if (split->addr)
        return true;
    const char *name =
        die_text(&unit->die, DW_AT_dwo_name) ?: die_text(&unit->die, DW_AT_GNU_dwo_name);
    object_note_problem(object, "%s is missing or another build's, and %s.dwp does not replace it",
                        name ?: "a .dwo file", basename(object->path));
    return false;
}

void unit_list_functions(struct object *object, struct unit *unit)
{
    uint8_t type = 0;
    Dwarf_Die entries;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type != DW_UT_skeleton || !find_split_unit(object, unit, &entries))
        entries = unit->die;
    index_functions(unit, &entries, !is_in_c(&entries), 0);
    ARRAY_SORT(&unit->functions, span_order);
}

const char *unit_file_path(struct object *object, Dwarf_Die *unit, const char *file)
{
    const char *folder = file && *file != '/' ? die_text(unit, DW_AT_comp_dir) : NULL;
    return folder && *folder == '/' ? intern_format(&object->strings, "%s/%s", folder, file) : file;
}

const char *unit_file_of(struct object *object, struct unit *unit, Dwarf_Attribute *number)
{
    Dwarf_Word position;
    Dwarf_Die owner;
    Dwarf_Files *files;
    uint8_t type;
    if (dwarf_formudata(number, &position) ||
        dwarf_cu_info(number->cu, NULL, &type, &owner, NULL, NULL, NULL, NULL))
        return NULL;
    owner = type == DW_UT_split_compile ? unit->die : owner;
    return dwarf_getsrcfiles(&owner, &files, NULL)
               ? NULL
               : unit_file_path(object, &owner, dwarf_filesrc(files, position, NULL, NULL));
}

bool die_is_scope(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}
