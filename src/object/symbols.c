/* Reading symbol tables. */
#include "object/internal.h"

#include <fnmatch.h>

struct symbol {
    GElf_Sym entry;
    const char *name;
    Elf32_Word section;
    Elf *elf;
    bool is_from_full_table; /* so no function is missing between it and the next */
};

typedef int symbol_visitor(const struct symbol *symbol, void *context);

static int visit_table(Elf *elf, unsigned type, bool is_full, symbol_visitor *visit, void *context)
{
    struct elf_section table = elf_section_of_type(elf, type);
    Elf_Data *entries = elf_getdata(table.handle, NULL);
    if (!entries)
        return 0;
    struct elf_section strings = elf_section_at(elf, table.header.sh_link);
    struct cursor names = elf_section_bytes(elf, &strings);
    if (!cursor_left(&names) || names.end[-1])
        return 0;
    struct symbol symbol = {.elf = elf, .is_from_full_table = is_full};
    /* Past 65,279 sections, a table of its own has the symbols' section numbers. */
    struct elf_section extension = elf_section_of_type(elf, SHT_SYMTAB_SHNDX);
    Elf_Data *numbers = type == SHT_SYMTAB ? elf_getdata(extension.handle, NULL) : NULL;
    for (int i = 1; gelf_getsymshndx(entries, numbers, i, &symbol.entry, &symbol.section); i++) {
        const GElf_Sym *entry = &symbol.entry;
        symbol.section = entry->st_shndx == SHN_XINDEX ? symbol.section : entry->st_shndx;
        if (GELF_ST_TYPE(entry->st_info) == STT_FILE && entry->st_name < cursor_left(&names)) {
            symbol.name = (const char *)names.at + entry->st_name;
            TRY(visit(&symbol, context));
        }
        if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS || !entry->st_name ||
            entry->st_name >= cursor_left(&names))
            continue;
        symbol.name = (const char *)names.at + entry->st_name;
        TRY(visit(&symbol, context));
    }
    return 0;
}

/* NULL if it is stripped, and has no debug file. */
static Elf *file_with_symbols(struct object *object)
{
    Elf *elf = object->file.elf;
    elf = elf_section_of_type(elf, SHT_SYMTAB).handle ? elf : locate_debug_file(object);
    return elf_section_of_type(elf, SHT_SYMTAB).handle ? elf : NULL;
}

static int visit_symbols(struct object *object, symbol_visitor *visit, void *context)
{
    Elf *full = file_with_symbols(object);
    if (full)
        return visit_table(full, SHT_SYMTAB, true, visit, context);
    TRY(visit_table(locate_embedded_symbols(object), SHT_SYMTAB, false, visit, context));
    return visit_table(object->file.elf, SHT_DYNSYM, false, visit, context);
}

/* How much code lies between a symbol and the end of its section; 0 if it is not code. */
static uint64_t code_after(const struct symbol *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->entry.st_info);
    /* Assemblers leave marks such as $x and .L1, which name nothing. */
    bool is_label = type == STT_NOTYPE && !strchr("$.", symbol->name[0]);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label)
        return 0;
    GElf_Shdr section = elf_section_at(symbol->elf, symbol->section).header;
    uint64_t before = symbol->entry.st_value - section.sh_addr;
    return section.sh_flags & SHF_EXECINSTR && before < section.sh_size ? section.sh_size - before
                                                                        : 0;
}

struct listing {
    struct object *object;
    uint64_t address_mask;
    const char *unit;       /* that the local symbols which follow come from */
    struct map unit_counts; /* by the address of a name */
};

/* Link-time optimisation leaves units with no name, or a made-up one. */
static int enter_unit(struct listing *listing, const char *name)
{
    struct intern *strings = &listing->object->strings;
    const char *unit = intern_string(strings, *name == '<' ? "" : basename(name));
    uint64_t *count = unit ? map_upsert(&listing->unit_counts, (uintptr_t)unit) : NULL;
    if (count && *unit && ++*count > 1)
        unit = intern_format(strings, "%s#%u", unit, (unsigned)*count);
    listing->unit = unit;
    return count && unit ? 0 : -ENOMEM;
}

static int add_function(const struct symbol *symbol, void *context)
{
    struct listing *listing = context;
    if (GELF_ST_TYPE(symbol->entry.st_info) == STT_FILE)
        return enter_unit(listing, symbol->name);
    uint64_t limit = code_after(symbol);
    if (!limit)
        return 0;
    struct function function = {
        .span = {symbol->entry.st_value & listing->address_mask, symbol->entry.st_size},
        .symbol = symbol->name,
        .precedence = GELF_ST_BIND(symbol->entry.st_info) != STB_LOCAL,
        .is_open_ended = !symbol->entry.st_size,
    };
    function.unit = function.precedence ? NULL : listing->unit;
    if (function.is_open_ended)
        function.span.size = symbol->is_from_full_table ? limit : 1;
    return ARRAY_PUSH(&listing->object->functions, function) ? 0 : -ENOMEM;
}

void symbols_list_functions(struct object *object)
{
    /* On 32-bit Arm the lowest bit only says that the code is Thumb. */
    struct listing listing = {object, object_machine(object) == EM_ARM ? ~1ULL : ~0ULL, ""};
    visit_symbols(object, add_function, &listing);
    map_free(&listing.unit_counts);
    if (!file_with_symbols(object))
        go_list_functions(object);
    stubs_list(object);
}

struct name_search {
    const char *name;
    symbol_list *found;
    size_t first;
    unsigned machine;
};

static int add_once(const struct name_search *search, struct object_symbol symbol)
{
    for (size_t i = search->first; i < search->found->count; i++) {
        struct object_symbol *known = &search->found->items[i];
        if (known->address == symbol.address) {
            known->is_exported |= symbol.is_exported;
            return 0;
        }
    }
    return ARRAY_PUSH(search->found, symbol) ? 0 : -ENOMEM;
}

static int add_if_named(const struct symbol *symbol, void *context)
{
    const struct name_search *search = context;
    if (!symbol_has_name(symbol->name, search->name))
        return 0;
    unsigned type = GELF_ST_TYPE(symbol->entry.st_info);
    struct object_symbol match = {symbol->entry.st_value, symbol->entry.st_size, SYMBOL_VARIABLE};
    match.is_exported = GELF_ST_BIND(symbol->entry.st_info) != STB_LOCAL;
    /* Calls from the same module skip a POWER function's first instructions. */
    if (search->machine == EM_PPC64)
        match.address += PPC64_LOCAL_ENTRY_OFFSET(symbol->entry.st_other);
    if (code_after(symbol))
        match.kind = type == STT_GNU_IFUNC ? SYMBOL_RESOLVER : SYMBOL_FUNCTION;
    else if (type != STT_OBJECT)
        return 0;
    return add_once(search, match);
}

static int search_functions(struct object *object, const struct name_search *search)
{
    functions_load(object);
    struct named_span cached = name_table_named(&object->cached_functions, search->name);
    if (cached.name)
        TRY(add_once(search, (struct object_symbol){cached.span.address, cached.span.size}));
    ARRAY_EACH (function, &object->functions)
        if (function->symbol && symbol_has_name(function->symbol, search->name))
            TRY(add_once(search,
                         (struct object_symbol){function->span.address, function->span.size}));
    return 0;
}

struct pattern_search {
    struct intern names;
    const char *pattern;
    symbol_list *found;
};

static int add_if_matching(const struct symbol *symbol, void *context)
{
    struct pattern_search *search = context;
    if (symbol_cold_suffix(symbol->name) || !code_after(symbol))
        return 0;
    const char *name = demangle(&search->names, symbol->name);
    const char *variant = demangle_variant(&search->names, symbol->name, name);
    const char *full =
        variant && *variant == '(' ? intern_format(&search->names, "%s%s", name, variant) : name;
    if (fnmatch(search->pattern, symbol->name, 0) && fnmatch(search->pattern, name, 0) &&
        fnmatch(search->pattern, full ?: name, 0))
        return 0;
    bool is_resolver = GELF_ST_TYPE(symbol->entry.st_info) == STT_GNU_IFUNC;
    const struct object_symbol match = {symbol->entry.st_value, symbol->entry.st_size,
                                        is_resolver ? SYMBOL_RESOLVER : SYMBOL_FUNCTION};
    return ARRAY_PUSH(search->found, match) ? 0 : -ENOMEM;
}

int object_match_functions(struct object *object, const char *pattern, symbol_list *found)
{
    struct pattern_search search = {.pattern = pattern, .found = found};
    int result = visit_symbols(object, add_if_matching, &search);
    intern_free(&search.names);
    return result;
}

int object_find_symbol(struct object *object, const char *name, symbol_list *found,
                       tly_error *error)
{
    struct name_search search = {name, found, found->count, object_machine(object)};
    int result = object->file.elf ? visit_symbols(object, add_if_named, &search)
                                  : search_functions(object, &search);
    if (result >= 0 && found->count == search.first && !file_with_symbols(object))
        result = go_find_symbol(object, name, found);
    return result < 0 ? FAIL_MEMORY(error) : 0;
}

bool object_data_address(const struct object *object, uint64_t offset, uint64_t distance,
                         uint64_t *address)
{
    GElf_Phdr segment;
    bool has_code = false; /* segments are in order of address, and data follows code */
    for (int i = 0; gelf_getphdr(object->file.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (!has_code && segment.p_flags & PF_X && offset < segment.p_offset + segment.p_filesz) {
            has_code = true;
            *address = segment.p_vaddr - segment.p_offset + offset + distance;
        }
        if (has_code && span_holds(&(struct span){segment.p_vaddr, segment.p_memsz}, *address))
            return true;
    }
    return false;
}

static int list_variable(const struct symbol *symbol, void *context)
{
    struct object *object = context;
    struct variable variable = {{symbol->entry.st_value, symbol->entry.st_size}, symbol->name};
    bool is_variable = GELF_ST_TYPE(symbol->entry.st_info) == STT_OBJECT && variable.span.size;
    return !is_variable || ARRAY_PUSH(&object->variables, variable) ? 0 : -ENOMEM;
}

/* Of those at one address, the last is the largest, and then the one with the plainest name. */
static int by_variable_address(const void *left, const void *right)
{
    const struct variable *a = left, *b = right;
    return ORDER_OF(a->span.address, b->span.address) ?: ORDER_OF(a->span.size, b->span.size)
               ?: ORDER_OF(strspn(b->name, "_"), strspn(a->name, "_")) ?: strcmp(b->name, a->name);
}

const char *object_find_variable(struct object *object, uint64_t address, uint64_t *into)
{
    if (!EXCHANGE(object->has_sought.variables, true) && object->file.elf) {
        visit_symbols(object, list_variable, object);
        ARRAY_SORT(&object->variables, by_variable_address);
    }
    struct variable *found = SPANS_FIND(&object->variables, address);
    if (!found)
        return NULL;
    *into = address - found->span.address;
    return found->demangled = found->demangled ?: demangle(&object->strings, found->name);
}

struct exact_search {
    const char *symbol;
    struct object_symbol *found;
};

static int stop_if_equal(const struct symbol *symbol, void *context)
{
    const struct exact_search *search = context;
    if (strcmp(symbol->name, search->symbol) != 0)
        return 0;
    *search->found = (struct object_symbol){symbol->entry.st_value, symbol->entry.st_size};
    return -EEXIST;
}

static bool table_mentions(Elf *elf, unsigned type, const char *text, size_t size)
{
    struct elf_section strings = elf_section_at(elf, elf_section_of_type(elf, type).header.sh_link);
    struct cursor names = elf_section_bytes(elf, &strings);
    return cursor_left(&names) && memmem(names.at, cursor_left(&names), text, size);
}

bool object_mentions(const struct object *object, const char *text)
{
    Elf *elf = object->file.elf;
    return elf && (table_mentions(elf, SHT_DYNSYM, text, strlen(text)) ||
                   table_mentions(elf, SHT_SYMTAB, text, strlen(text)));
}

bool object_own_symbol(struct object *object, const char *symbol, struct object_symbol *found)
{
    static const unsigned tables[] = {SHT_DYNSYM, SHT_SYMTAB};
    Elf *elf = object->file.elf;
    for (size_t i = 0; elf && i < LENGTH_OF(tables); i++)
        if (table_mentions(elf, tables[i], symbol, strlen(symbol) + 1) &&
            visit_table(elf, tables[i], false, stop_if_equal,
                        &(struct exact_search){symbol, found}))
            return true;
    return false;
}
