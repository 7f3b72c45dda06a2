/* The bounds of functions, from the unwind tables that stripping leaves in place. */
#include "object/internal.h"

#include <dwarf.h>

struct frame_reader {
    struct cursor section;
    uint64_t section_address;
    bool is_64_bit;
    struct map *encodings; /* from each CIE's offset to the encoding of its FDEs' addresses */
};

static uint64_t read_encoded(const struct frame_reader *reader, struct cursor *bytes,
                             unsigned encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return reader->is_64_bit ? cursor_u64(bytes) : cursor_u32(bytes);
    case DW_EH_PE_udata4:
        return cursor_u32(bytes);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(bytes);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(bytes);
    default:
        bytes->overrun = true;
        return 0;
    }
}

static unsigned address_encoding(const struct frame_reader *reader, const Dwarf_CIE *cie)
{
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_encoded(reader, &data, cursor_u8(&data));
    }
    return DW_EH_PE_absptr;
}

/* Empty if the entry can't be read. */
static struct span span_of(const struct frame_reader *reader, const Dwarf_FDE *fde)
{
    const uint64_t *encoding = map_find(reader->encodings, fde->CIE_pointer);
    if (!encoding || fde->end < fde->start)
        return (struct span){0};
    struct cursor bytes = cursor_over(fde->start, fde->end - fde->start);
    bytes.swapped = reader->section.swapped;
    struct span span = {.address = read_encoded(reader, &bytes, *encoding)};
    span.size = read_encoded(reader, &bytes, *encoding);
    if ((*encoding & 0x70) == DW_EH_PE_pcrel)
        span.address += reader->section_address + (fde->start - reader->section.at);
    return bytes.overrun ? (struct span){0} : span;
}

void eh_frame_list_spans(struct object *object)
{
    Elf *elf = object->file.elf;
    struct elf_section section = elf_section_named(elf, ".eh_frame");
    AUTO(map_free) struct map encodings = {0};
    struct frame_reader reader = {
        .section = elf_section_bytes(elf, &section),
        .section_address = section.header.sh_addr,
        .is_64_bit = gelf_getclass(elf) == ELFCLASS64,
        .encodings = &encodings,
    };
    if (!cursor_left(&reader.section))
        return;
    const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
    Elf_Data *data = elf_rawdata(section.handle, NULL);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; !dwarf_next_cfi(identity, data, true, at, &next, &entry);
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            map_put(&encodings, at, address_encoding(&reader, &entry.cie));
            continue;
        }
        struct span span = span_of(&reader, &entry.fde);
        if (span.size && !ARRAY_PUSH(&object->other_spans, span))
            break;
    }
}
