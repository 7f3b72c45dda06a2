/* Which function a DWARF entry describes. */
#include "object/dies.h"

#include "base/text.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    MOST_SCOPES = 32, /* around one function, with those around the functions that hold it */
    MOST_REFERENCES = 8
};

/* What the entry is a copy or the definition of. */
static Dwarf_Die follow(Dwarf_Die die, bool to_declaration)
{
    Dwarf_Attribute reference;
    Dwarf_Die next;
    for (int i = 0; i < MOST_REFERENCES; i++, die = next)
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &reference) ||
              (to_declaration && dwarf_attr(&die, DW_AT_specification, &reference))) ||
            !dwarf_formref_die(&reference, &next))
            break;
    return die;
}

/* Entries have no link to their parent, but come in order. Blocks are passed over. False for an
 * entry at the top of its unit. */
static bool find_parent(Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die holder, child, next;
    bool has_parent = false;
    if (!dwarf_diecu(die, &holder, NULL, NULL))
        return false;
    for (int depth = 0; depth < NESTING_LIMIT && !dwarf_child(&holder, &child); depth++) {
        while (child.addr < die->addr && !dwarf_siblingof(&child, &next) && next.addr <= die->addr)
            child = next;
        if (child.addr >= die->addr)
            return has_parent && child.addr == die->addr;
        holder = child;
        if (dwarf_tag(&child) != DW_TAG_lexical_block) {
            *parent = child;
            has_parent = true;
        }
    }
    return false;
}

static const char *linkage_name(Dwarf_Die *die)
{
    return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

/* The name of `scope`, with all that is around it, as the demangler would write it. */
static const char *scope_name(struct intern *strings, Dwarf_Die scope, const char *unnamed,
                              int depth)
{
    scope = follow(scope, true);
    int tag = dwarf_tag(&scope);
    const char *symbol = tag == DW_TAG_subprogram ? linkage_name(&scope) : NULL;
    if (symbol) {
        const char *name = demangle(strings, symbol);
        return intern_format(strings, "%s%s", name, demangle_variant(strings, symbol, name) ?: "");
    }
    const char *own = dwarf_diename(&scope);
    if (!own || text_starts_with(own, "<lambda") || text_starts_with(own, "._anon"))
        own = tag == DW_TAG_namespace ? "(anonymous namespace)" : unnamed;
    Dwarf_Die parent;
    const char *outer = "";
    if (depth < MOST_SCOPES && find_parent(&scope, &parent))
        outer = scope_name(strings, parent,
                           text_starts_with(own, "operator()") ? "{lambda}" : "{unnamed type}",
                           depth + 1);
    return outer ? intern_format(strings, "%s%s%s%s", outer, *outer ? "::" : "", own,
                                 depth && tag == DW_TAG_subprogram ? "()" : "")
                 : NULL;
}

/* A unit that dwz made has no language. */
static bool may_be_in_cxx(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
    return language < 0 || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Units reach one header by different paths. */
static const char *without_dots(struct intern *strings, const char *path)
{
    AUTO_FREE char *plain = calloc(strlen(path) + 2, 1);
    size_t length = 0;
    for (const char *part = path; plain && *part;) {
        size_t size = strcspn(part, "/");
        if (size == 2 && text_starts_with(part, "..")) {
            while (length && plain[--length] != '/')
                continue;
        } else if (size > 1 || (size && *part != '.')) {
            plain[length] = '/';
            memcpy(plain + length + 1, part, size);
            length += size + 1;
        }
        part += size + !!part[size];
    }
    size_t first = length && *path != '/';
    return plain ? intern_keep(strings, plain + first, length - first) : NULL;
}

/* Instances of a template have its position, and gcc gives lambdas of one signature one name. The
 * anonymous namespaces of different units look alike too. */
static bool has_unnamed_argument(const char *name)
{
    const char *arguments = strchr(name, '<');
    return arguments && (strstr(arguments, "<lambda") || strstr(arguments, "anonymous"));
}

static void find_position(struct object *object, struct unit *unit, Dwarf_Die die,
                          struct function_identity *identity)
{
    /* gcc gives a lambda's position only for its class. */
    Dwarf_Die declaration = follow(die, true);
    if (!dwarf_hasattr_integrate(&die, DW_AT_decl_line) &&
        !(may_be_in_cxx(&die) && dwarf_hasattr(&declaration, DW_AT_artificial) &&
          find_parent(&declaration, &die)))
        return;
    Dwarf_Attribute number;
    const char *file =
        unit_file_of(object, unit, dwarf_attr_integrate(&die, DW_AT_decl_file, &number));
    int line = 0, column = 0;
    dwarf_decl_line(&die, &line);
    dwarf_decl_column(&die, &column);
    identity->file = without_dots(&object->strings, file ?: "");
    identity->position = intern_format(&object->strings, "%d:%d", line, column);
    if (has_unnamed_argument(identity->name))
        identity->position = intern_format(&object->strings, "%d:%d@%" PRIx64, line, column,
                                           (uint64_t)dwarf_dieoffset(&declaration));
}

static const struct function_identity *identify(struct object *object, struct unit *unit,
                                                Dwarf_Die *function)
{
    struct intern *strings = &object->strings;
    const char *symbol = linkage_name(function), *plain = die_text(function, DW_AT_name);
    struct function_identity identity = {symbol ? demangle(strings, symbol) : NULL, "", "", "", ""};
    bool is_unique = dwarf_hasattr_integrate(function, DW_AT_external);
    if (identity.name != symbol) {
        identity.variant = demangle_variant(strings, symbol, identity.name);
        is_unique |= !symbol_may_repeat(symbol);
        if (plain && symbol_is_rusts(symbol) && symbol[1] == 'Z')
            identity.instance = strchrnul(plain, '<');
    } else if (plain && !symbol && may_be_in_cxx(function)) {
        /* gcc gives no linkage name to what only one unit can see. */
        identity.name = scope_name(strings, *function, "", 0);
        is_unique &= identity.name && !strcmp(identity.name, plain);
    } else {
        /* In C a linkage name is only an alias, such as glibc's __GI_ ones. */
        identity.name = plain ?: symbol;
    }
    if (!is_unique && identity.name)
        find_position(object, unit, *function, &identity);
    return identity.name && identity.variant && identity.file && identity.position
               ? intern_keep(strings, &identity, sizeof identity)
               : NULL;
}

/* A template is inlined thousands of times. */
const struct function_identity *die_identity(struct object *object, struct unit *unit,
                                             Dwarf_Die *function)
{
    Dwarf_Die origin = follow(*function, false);
    uint64_t *known = map_upsert(&object->identities, (uintptr_t)origin.addr);
    if (known && !*known)
        *known = (uintptr_t)identify(object, unit, &origin);
    return known ? (const struct function_identity *)(uintptr_t)*known : NULL;
}
