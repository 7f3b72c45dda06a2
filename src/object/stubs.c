/* Naming the stubs of procedure linkage tables. Linkers lay them out in many ways, so each stub is
 * decoded for the GOT entry that it jumps through, and takes the name of that GOT entry's
 * relocation. */
#include "object/internal.h"

#include "base/text.h"

struct stub {
    uint64_t address, got_entry;
};

/* Whether a jump through a GOT entry begins at `code`, which lies at `address`. */
typedef bool stub_decoder(struct cursor code, uint64_t address, struct stub *stub);

struct stub_format {
    unsigned machine;
    unsigned step;
    stub_decoder *decode;
};

static bool decode_x86_64(struct cursor code, uint64_t address, struct stub *stub)
{
    enum {
        JUMP_THROUGH_GOT = 0x25ff,
        JUMP_SIZE = 6
    };
    if (cursor_u16(&code) != JUMP_THROUGH_GOT)
        return false;
    stub->got_entry = address + JUMP_SIZE + (int32_t)cursor_u32(&code);
    /* A stub starts with its jump and takes 8 or 16 bytes, or has a prefix and takes 16. */
    stub->address = address % 8 <= 1 ? address & ~7ULL : address & ~15ULL;
    return !code.overrun;
}

static bool decode_arm64(struct cursor code, uint64_t address, struct stub *stub)
{
    const uint32_t bti_c = 0xd503245f, adrp_x16 = 0x90000010, ldr_x17_from_x16 = 0xf9400211;
    stub->address = address;
    uint32_t page = cursor_u32(&code);
    if (page == bti_c) {
        page = cursor_u32(&code);
        address += 4;
    }
    uint32_t load = cursor_u32(&code);
    if ((page & 0x9f00001f) != adrp_x16 || (load & 0xffc003ff) != ldr_x17_from_x16)
        return false;
    uint32_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
    int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
    stub->got_entry = (address & ~0xfffULL) + distance + (uint64_t)(load >> 10 & 0xfff) * 8;
    return true;
}

static const struct stub_format formats[] = {
    {EM_X86_64, 1, decode_x86_64},
    {EM_AARCH64, 4, decode_arm64},
};

struct stub_search {
    struct object *object;
    const struct stub_format *format;
    ARRAY(struct function) stubs;
    struct map by_got_entry; /* to indexes of `stubs` */
    struct map by_resolver;  /* the same, for stubs of IFUNCs, whose relocations have no symbol */
};

static void stub_search_free(struct stub_search *search)
{
    array_free(&search->stubs);
    map_free(&search->by_got_entry);
    map_free(&search->by_resolver);
}

static void decode_section(struct stub_search *search, const struct elf_section *section)
{
    struct cursor code = elf_section_bytes(search->object->file.elf, section);
    uint64_t end = section->header.sh_addr + cursor_left(&code);
    for (; cursor_left(&code); cursor_bytes(&code, search->format->step)) {
        struct stub stub;
        if (!search->format->decode(code, end - cursor_left(&code), &stub) ||
            map_find(&search->by_got_entry, stub.got_entry))
            continue;
        struct function function = {{stub.address, end - stub.address}, .is_open_ended = true};
        if (ARRAY_PUSH(&search->stubs, function))
            map_put(&search->by_got_entry, stub.got_entry, search->stubs.count - 1);
    }
}

static int name_stub(const struct relocation *relocation, void *context)
{
    struct stub_search *search = context;
    const uint64_t *index = map_find(&search->by_got_entry, relocation->got_entry);
    if (index && relocation->symbol)
        search->stubs.items[*index].symbol = relocation->symbol;
    else if (index)
        map_put(&search->by_resolver, relocation->resolver, *index);
    return 0;
}

static void name_after_resolvers(struct stub_search *search)
{
    ARRAY_EACH (function, &search->object->functions) {
        const uint64_t *index = map_find(&search->by_resolver, function->span.address);
        struct function *stub = index ? &search->stubs.items[*index] : NULL;
        if (stub && (!stub->symbol || strlen(function->symbol) < strlen(stub->symbol)))
            stub->symbol = function->symbol;
    }
}

static void add_stubs(struct object *object, const struct stub_format *format)
{
    AUTO(stub_search_free) struct stub_search search = {object, format};
    Elf *elf = object->file.elf;
    for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
        const char *name = elf_section_name(elf, &section);
        if (text_starts_with(name, ".plt") || !strcmp(name, ".iplt"))
            decode_section(&search, &section);
    }
    relocations_visit(object, name_stub, &search);
    name_after_resolvers(&search);
    ARRAY_EACH (stub, &search.stubs) {
        const char *target = stub->symbol && *stub->symbol ? stub->symbol : basename(object->path);
        stub->symbol =
            intern_format(&object->strings, "%.*s@plt", (int)strcspn(target, "@"), target);
        if (!stub->symbol || !ARRAY_PUSH(&object->functions, *stub))
            return;
    }
}

void stubs_list(struct object *object)
{
    for (size_t i = 0; i < LENGTH_OF(formats); i++)
        if (formats[i].machine == object_machine(object))
            add_stubs(object, &formats[i]);
}
