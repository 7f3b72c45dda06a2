/* Split DWARF in a .dwp file (DWARF 5, section 7.3.5), which libdw reads only from 0.191 on. Each
 * unit is given to libdw as a file of its own, whose sections are the unit's parts of the package's
 * and of the program's. Nothing is copied. */
#include "base/text.h"
#include "object/internal.h"

#include <dwarf.h>
#include <link.h>

enum section {
    INFO,
    ABBREVIATIONS,
    STRING_OFFSETS,
    RANGE_LISTS,
    STRINGS,
    ADDRESSES, /* these two are in the program */
    RANGES,
    SECTION_COUNT
};

static const struct {
    char name[24];
    uint32_t column; /* its kind in the package's index, or 0 if all units share it */
} sections[SECTION_COUNT] = {
    {".debug_info", DW_SECT_INFO},
    {".debug_abbrev", DW_SECT_ABBREV},
    {".debug_str_offsets", DW_SECT_STR_OFFSETS},
    {".debug_rnglists", DW_SECT_RNGLISTS},
    {".debug_str"},
    {".debug_addr"},
    {".debug_ranges"},
};

struct unit_image {
    ElfW(Ehdr) header;
    ElfW(Shdr) headers[1 + SECTION_COUNT + 1];
    char names[sizeof sections + 1];
};

struct packed_unit {
    struct elf_file file;
    Dwarf *dwarf;
};

struct dwarf_package {
    struct elf_file file;
    ARRAY(struct packed_unit) units;
};

void package_close(struct dwarf_package *package)
{
    if (!package)
        return;
    ARRAY_EACH (unit, &package->units) {
        dwarf_end(unit->dwarf);
        elf_file_close(&unit->file);
    }
    array_free(&package->units);
    elf_file_close(&package->file);
    free(package);
}

static struct cursor section_bytes(Elf *elf, const char *name, const char *suffix)
{
    struct elf_section section = elf_section_named(elf, FORMATTED("%s%s", name, suffix));
    if (section.header.sh_flags & SHF_COMPRESSED && elf_compress(section.handle, 0, 0) < 0)
        return cursor_over(NULL, 0);
    const Elf_Data *data = elf_getdata(section.handle, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static struct cursor from_item(struct cursor table, uint64_t position, size_t item_size)
{
    cursor_items(&table, position, item_size);
    return table;
}

/* The unit's row in the index, counted from 1; 0 if it has none. */
static uint32_t find_row(struct cursor ids, struct cursor rows, uint32_t buckets, uint64_t id)
{
    uint64_t mask = buckets - 1, bucket = id & mask, step = (id >> 32 & mask) | 1;
    for (uint32_t tries = 0; tries < buckets; tries++, bucket = (bucket + step) & mask) {
        struct cursor its_id = from_item(ids, bucket, 8), its_row = from_item(rows, bucket, 4);
        uint32_t row = cursor_u32(&its_row);
        if (!row || cursor_u64(&its_id) == id)
            return row;
    }
    return 0;
}

static bool find_parts(Elf *elf, uint64_t id, struct cursor parts[SECTION_COUNT])
{
    struct cursor index = section_bytes(elf, ".debug_cu_index", "");
    bool is_dwarf_4 = cursor_u32(&index) == 2;
    uint64_t columns = cursor_u32(&index), units = cursor_u32(&index), buckets = cursor_u32(&index);
    struct cursor ids = cursor_part(&index, 8 * buckets), rows = cursor_part(&index, 4 * buckets);
    struct cursor kinds = cursor_part(&index, 4 * columns);
    uint64_t row = index.overrun ? 0 : find_row(ids, rows, buckets, id);
    if (!row || row > units)
        return false;
    struct cursor offsets = from_item(index, (row - 1) * columns, 4);
    struct cursor sizes = from_item(offsets, units * columns, 4);
    while (cursor_left(&kinds)) {
        uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&offsets);
        uint32_t size = cursor_u32(&sizes);
        /* Before DWARF 5, the number of the range lists stood for macros. */
        for (size_t i = 0; i < (is_dwarf_4 ? RANGE_LISTS : STRINGS); i++) {
            if (kind == sections[i].column) {
                struct cursor rest =
                    from_item(section_bytes(elf, sections[i].name, ".dwo"), offset, 1);
                parts[i] = cursor_part(&rest, size);
            }
        }
    }
    parts[STRINGS] = section_bytes(elf, sections[STRINGS].name, ".dwo");
    return !sizes.overrun;
}

/* A unit's addresses and ranges are counted from a base that its skeleton gives. */
static struct cursor programs_part(Dwarf_Die *skeleton, enum section section, unsigned base_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    if (dwarf_attr(skeleton, base_name, &attribute) && dwarf_formudata(&attribute, &base))
        return cursor_over(NULL, 0);
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
    return from_item(section_bytes(elf, sections[section].name, ""), base, 1);
}

/* Each section has one byte, until it is pointed at its part. */
static struct unit_image *make_image(void)
{
    struct unit_image *image = calloc(1, sizeof *image);
    if (!image)
        return NULL;
    image->header = (ElfW(Ehdr)){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32,
                    BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct unit_image, headers),
        .e_shentsize = sizeof *image->headers,
        .e_shnum = LENGTH_OF(image->headers),
        .e_shstrndx = SECTION_COUNT + 1};
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        size_t name = 1 + i * sizeof sections->name;
        memcpy(image->names + name, sections[i].name, sizeof sections->name);
        image->headers[i + 1] = (ElfW(Shdr)){name, SHT_PROGBITS, .sh_size = 1};
    }
    image->headers[SECTION_COUNT + 1] =
        (ElfW(Shdr)){0, SHT_STRTAB, .sh_offset = offsetof(struct unit_image, names),
                     .sh_size = sizeof image->names};
    return image;
}

static Dwarf *open_parts(struct elf_file *file, const struct cursor parts[SECTION_COUNT])
{
    struct unit_image *image = make_image();
    if (!image || elf_file_adopt(file, image, sizeof *image) < 0)
        return NULL;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, i + 1), NULL);
        if (!data)
            return NULL;
        data->d_buf = (void *)parts[i].at;
        data->d_size = cursor_left(&parts[i]);
    }
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

bool package_find_unit(struct object *object, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    if (!EXCHANGE(object->has_sought.package, true) &&
        (object->package = calloc(1, sizeof *object->package)) &&
        locate_package(object, &object->package->file))
        elf_file_unpack_zstd(&object->package->file);
    struct dwarf_package *package = object->package;
    struct cursor parts[SECTION_COUNT] = {0};
    Dwarf_Half version;
    uint64_t id;
    if (!package || dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL) ||
        !find_parts(package->file.elf, id, parts) ||
        !ARRAY_PUSH(&package->units, (struct packed_unit){0}))
        return false;
    parts[ADDRESSES] =
        programs_part(skeleton, ADDRESSES, version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
    parts[RANGES] = programs_part(skeleton, RANGES, DW_AT_GNU_ranges_base);
    struct packed_unit *unit = ARRAY_LAST(&package->units);
    unit->dwarf = open_parts(&unit->file, parts);
    Dwarf_CU *first;
    return unit->dwarf && !dwarf_get_units(unit->dwarf, NULL, &first, NULL, NULL, split, NULL) &&
           split->addr;
}
