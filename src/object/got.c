/* The GOT entries that the loader fills with the addresses of functions. */
#include "object/internal.h"

static bool calls_resolver(unsigned machine, unsigned type)
{
    return (machine == EM_X86_64 && type == R_X86_64_IRELATIVE) ||
           (machine == EM_AARCH64 && type == R_AARCH64_IRELATIVE) ||
           (machine == EM_PPC64 && type == R_PPC64_IRELATIVE);
}

static int visit_section(const struct object *object, const struct elf_section *section,
                         relocation_visitor *visit, void *context)
{
    Elf *elf = object->file.elf;
    unsigned machine = object_machine(object);
    struct elf_section table = elf_section_at(elf, section->header.sh_link);
    Elf_Data *entries = elf_getdata(section->handle, NULL);
    Elf_Data *symbols = elf_getdata(table.handle, NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        struct relocation relocation = {.got_entry = entry.r_offset, .resolver = entry.r_addend};
        int index = (int)GELF_R_SYM(entry.r_info);
        GElf_Sym symbol;
        if (index && gelf_getsym(symbols, index, &symbol))
            relocation.symbol = elf_strptr(elf, table.header.sh_link, symbol.st_name);
        if (relocation.symbol || calls_resolver(machine, GELF_R_TYPE(entry.r_info)))
            TRY(visit(&relocation, context));
    }
    return 0;
}

int relocations_visit(const struct object *object, relocation_visitor *visit, void *context)
{
    for (struct elf_section section = {0}; elf_section_next(object->file.elf, &section);)
        if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC)
            TRY(visit_section(object, &section, visit, context));
    return 0;
}

struct got_search {
    const char *name;
    uint64_t resolver;
    address_list *got_entries;
};

static int add_if_wanted(const struct relocation *relocation, void *context)
{
    const struct got_search *search = context;
    bool is_wanted = relocation->symbol
                         ? search->name && symbol_has_name(relocation->symbol, search->name)
                         : !search->name && relocation->resolver == search->resolver;
    return !is_wanted || ARRAY_PUSH(search->got_entries, relocation->got_entry) ? 0 : -ENOMEM;
}

int object_find_got_entries(const struct object *object, const char *name, uint64_t resolver,
                            address_list *got_entries, tly_error *error)
{
    struct got_search search = {name, resolver, got_entries};
    return relocations_visit(object, add_if_wanted, &search) < 0 ? FAIL_MEMORY(error) : 0;
}
