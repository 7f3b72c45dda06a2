/* Which functions were inlined at an address. A distribution's debug files take longer to open than
 * most reports take to read, so the answers for all their addresses are worked out once
 * and cached. */
#include "object/dies.h"

#include <dwarf.h>

/* In the table, a span of code is named by a chain: the numbers of the functions that are inlined
 * there, innermost first, and then of their host. The function with the number N is the span at
 * FUNCTIONS_START + N, whose name has a line for each field of its identity. */
#define FUNCTIONS_START (1ULL << 63)

struct flattening {
    struct object *object;
    struct unit unit;
    ARRAY(struct named_span) spans;
    struct intern chains, functions;
};

static void flattening_free(struct flattening *flattening)
{
    array_free(&flattening->unit.functions);
    array_free(&flattening->spans);
    intern_free(&flattening->chains);
    intern_free(&flattening->functions);
}

static int add_span(struct flattening *flattening, uint64_t start, uint64_t end, const char *chain)
{
    bool is_wanted = start < end && *chain;
    struct named_span span = {{start, end - start}, chain};
    return !is_wanted || ARRAY_PUSH(&flattening->spans, span) ? 0 : -ENOMEM;
}

static void list_scopes(die_spans *scopes, Dwarf_Die *parent, Dwarf_Addr base)
{
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); !status; status = dwarf_siblingof(&die, &die))
        if (die_is_scope(&die))
            die_add_spans(scopes, &die, base);
    ARRAY_SORT(scopes, span_order);
}

static const char *chain_inside(struct flattening *flattening, Dwarf_Die *scope, const char *outer)
{
    int tag = dwarf_tag(scope);
    const struct function_identity *function =
        tag == DW_TAG_lexical_block ? NULL
                                    : die_identity(flattening->object, &flattening->unit, scope);
    if (!function && tag != DW_TAG_subprogram)
        return outer;
    AUTO_FREE char *text = NULL;
    int size = function ? asprintf(&text, "%s\n%s\n%s\n%s\n%s", function->name, function->variant,
                                   function->instance, function->file, function->position)
                        : 0;
    ssize_t number = size < 0 ? size : intern_bytes(&flattening->functions, text ?: "", size);
    return number < 0 ? NULL : intern_format(&flattening->chains, "%zd %s", number, outer);
}

/* Covers the scope's span with its own chain, except where a scope inside it has a longer one. */
static int flatten(struct flattening *flattening, struct die_span scope, const char *chain,
                   int depth)
{
    if (!chain)
        return -ENOMEM;
    AUTO(array_free) die_spans inner = {0};
    if (depth < NESTING_LIMIT)
        list_scopes(&inner, &scope.die, flattening->unit.base);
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
    struct unit *unit = &flattening.unit;
    for (Dwarf_CU *at = NULL;
         !dwarf_get_units(object_dwarf(object), at, &at, NULL, NULL, &unit->die, NULL);) {
        unit->functions.count = unit->base = 0;
        if (may_have_inlined(&unit->die))
            unit_list_functions(object, unit);
        ARRAY_EACH (function, &unit->functions)
            TRY(flatten(&flattening, *function, chain_inside(&flattening, &function->die, ""), 0));
    }
    if (object->debug_problem)
        return -ENODATA; /* a later report must say so too, or may find what was missing */
    for (size_t i = 0; i < flattening.functions.by_number.count; i++)
        TRY(add_span(&flattening, FUNCTIONS_START + i, FUNCTIONS_START + i + 1,
                     flattening.functions.by_number.items[i].bytes));
    ARRAY_SORT(&flattening.spans, span_order);
    NAME_TABLE_SAVE(entry, &flattening.spans);
    return 0;
}

static bool has_table(struct object *object)
{
    struct cache_entry entry;
    if (!EXCHANGE(object->has_sought.cached_inlined, true) &&
        cached_name_entry(object, "calls", &entry) &&
        !name_table_open(&object->cached_inlined, entry.name) && cache_is_usable() &&
        object_dwarf(object) && !save_table(object, entry.name))
        name_table_open(&object->cached_inlined, entry.name);
    return object->cached_inlined.bytes;
}

static const struct function_identity *cached_function(struct object *object, uint64_t number)
{
    const char *text = name_table_at(&object->cached_inlined, FUNCTIONS_START + number).name;
    uint64_t *known = text ? map_upsert(&object->identities, (uintptr_t)text) : NULL;
    if (known && !*known) {
        struct function_identity identity;
        const char **fields[] = IDENTITY_PARTS(identity);
        for (size_t i = 0; i < LENGTH_OF(fields); i++) {
            size_t length = strcspn(text, "\n");
            if (!(*fields[i] = intern_keep(&object->strings, text, length)))
                return NULL;
            text += length + !!text[length];
        }
        *known = (uintptr_t)intern_keep(&object->strings, &identity, sizeof identity);
    }
    return known ? (const struct function_identity *)(uintptr_t)*known : NULL;
}

static size_t cached_functions(struct object *object, uint64_t address,
                               const struct function_identity *functions[DEEPEST_INLINING])
{
    const char *chain = name_table_at(&object->cached_inlined, address).name ?: "";
    size_t count = 0;
    for (char *end; *chain; chain = end + !!*end) {
        /* Short of room, keep the last place for the host. */
        count -= count == DEEPEST_INLINING || (count && !functions[count - 1]);
        functions[count++] = cached_function(object, strtoull(chain, &end, 10));
    }
    return count;
}

size_t object_source_functions(struct object *object, uint64_t address,
                               const struct function_identity *functions[DEEPEST_INLINING])
{
    size_t count = has_table(object) ? cached_functions(object, address, functions)
                                     : source_functions(object, address, functions);
    if (count == DEEPEST_INLINING)
        object_note_problem(object,
                            "it inlines calls %d or more deep, which is the most that is read",
                            DEEPEST_INLINING - 1);
    return count;
}
