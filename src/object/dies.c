#include "object/dies.h"

#include <dwarf.h>

void die_add_spans(die_spans *spans, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        bool was_discarded = !start; /* by the linker */
        if (!was_discarded && start < end &&
            !ARRAY_PUSH(spans, (struct die_span){{start, end - start}, *die}))
            return;
    }
}

void dies_list_units(die_spans *units, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
        if (die.addr)
            die_add_spans(units, &die);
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

static void index_functions(die_spans *functions, Dwarf_Die *parent, bool has_methods, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_LIMIT || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            die_add_spans(functions, &die);
        if (may_define_functions(tag, has_methods))
            index_functions(functions, &die, has_methods, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

void dies_list_functions(die_spans *functions, Dwarf_Die *unit)
{
    Dwarf_Die split = {0}; /* its entries are in a .dwo file after -gsplit-dwarf */
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    index_functions(functions, split.addr ? &split : unit, !is_in_c(unit), 0);
    ARRAY_SORT(functions, span_order);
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

/* A template is inlined thousands of times. */
static const char *demangle_once(struct object *object, const char *symbol)
{
    uint64_t *name = map_slot(&object->demangled, (uintptr_t)symbol);
    if (name && !*name)
        *name = (uintptr_t)demangle(&object->strings, symbol);
    return name ? (const char *)(uintptr_t)*name : symbol;
}

const char *die_function_name(struct object *object, Dwarf_Die *function)
{
    const char *symbol = die_text(function, DW_AT_linkage_name);
    if (!symbol)
        symbol = die_text(function, DW_AT_MIPS_linkage_name);
    const char *name = symbol ? demangle_once(object, symbol) : NULL;
    /* In C a linkage name is only an alias, such as glibc's __GI_ ones. */
    const char *plain = name == symbol ? die_text(function, DW_AT_name) : NULL;
    return plain ? plain : name;
}
