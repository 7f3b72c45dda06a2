/* Which functions were inlined at an address. A distribution's debug files take longer to open than
 * most reports take to read, so the answers for all their addresses are worked out once
 * and cached. */
#include "object/dies.h"

#include <dwarf.h>

#define NAME_SEPARATOR "\n"

/* Each span's name lists the functions that are inlined there, innermost first. */
struct flattening {
    struct object *object;
    ARRAY(struct named_span) spans;
    struct intern chains;
};

static void flattening_free(struct flattening *flattening)
{
    array_free(&flattening->spans);
    intern_free(&flattening->chains);
}

static int add_span(struct flattening *flattening, uint64_t start, uint64_t end, const char *chain)
{
    bool is_wanted = start < end && *chain;
    struct named_span span = {{start, end - start}, chain};
    return !is_wanted || ARRAY_PUSH(&flattening->spans, span) ? 0 : -ENOMEM;
}

static void list_scopes(die_spans *scopes, Dwarf_Die *parent)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); !status; status = dwarf_siblingof(&die, &die))
        if (die_is_scope(&die))
            die_add_spans(scopes, &die);
    ARRAY_SORT(scopes, span_order);
}

static const char *chain_inside(struct flattening *flattening, Dwarf_Die *scope, const char *outer)
{
    const char *name = dwarf_tag(scope) == DW_TAG_inlined_subroutine
                           ? die_function_name(flattening->object, scope)
                           : NULL;
    return name ? intern_format(&flattening->chains, "%s" NAME_SEPARATOR "%s", name, outer) : outer;
}

/* Covers the scope's span with its own chain, except where a scope inside it has a longer one. */
static int flatten(struct flattening *flattening, struct die_span scope, const char *chain,
                   int depth)
{
    if (!chain)
        return -ENOMEM;
    AUTO(array_free) die_spans inner = {0};
    if (depth < NESTING_LIMIT)
        list_scopes(&inner, &scope.die);
    uint64_t done = scope.span.address, end = done + scope.span.size;
    ARRAY_EACH (child, &inner) {
        uint64_t from = MAX(done, child->span.address);
        uint64_t until = MIN(end, child->span.address + child->span.size);
        if (from >= until)
            continue;
        TRY(add_span(flattening, done, from, chain));
        TRY(flatten(flattening, (struct die_span){{from, until - from}, child->die},
                    chain_inside(flattening, &child->die, chain), depth + 1));
        done = until;
    }
    return add_span(flattening, done, end, chain);
}

/* A unit lists the kinds of entry that it has, which is quicker to read than the entries. */
static bool may_have_inlined(Dwarf_Die *unit)
{
    Dwarf_Abbrev *kind;
    for (size_t at = 0, size; (kind = dwarf_getabbrev(unit, at, &size)) && kind != DWARF_END_ABBREV;
         at += size)
        if (dwarf_getabbrevtag(kind) == DW_TAG_inlined_subroutine)
            return true;
    return dwarf_haschildren(unit) <= 0; /* they are then in a .dwo file, if anywhere */
}

static int save_table(struct object *object, const char *entry)
{
    AUTO(flattening_free) struct flattening flattening = {object};
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         !dwarf_get_units(object_dwarf(object), at, &at, NULL, NULL, &unit, NULL);) {
        AUTO(array_free) die_spans functions = {0};
        if (may_have_inlined(&unit))
            dies_list_functions(&functions, &unit);
        ARRAY_EACH (function, &functions)
            TRY(flatten(&flattening, *function, "", 0));
    }
    ARRAY_SORT(&flattening.spans, span_order);
    NAME_TABLE_SAVE(entry, &flattening.spans);
    return 0;
}

static bool has_table(struct object *object)
{
    struct cache_entry entry;
    if (!EXCHANGE(object->has_sought.cached_inlined, true) &&
        cached_name_entry(object, "inlined", &entry) &&
        !name_table_open(&object->cached_inlined, entry.name) && cache_is_usable() &&
        object_dwarf(object) && !save_table(object, entry.name))
        name_table_open(&object->cached_inlined, entry.name);
    return object->cached_inlined.bytes;
}

size_t object_inlined_functions(struct object *object, uint64_t address, const char **names,
                                size_t capacity)
{
    if (!has_table(object))
        return source_inlined_functions(object, address, names, capacity);
    const char *chain = name_table_at(&object->cached_inlined, address).name ?: "";
    size_t count = 0;
    for (size_t length; count < capacity && (length = strcspn(chain, NAME_SEPARATOR)); count++) {
        names[count] = intern_keep(&object->strings, chain, length);
        if (!names[count])
            break;
        chain += length + !!chain[length];
    }
    return count;
}
