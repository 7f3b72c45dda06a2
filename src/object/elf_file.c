#include "object/elf_file.h"

#include "base/scope.h"
#include "os/trust.h"

#include <elfutils/libdwelf.h>

static int identify(struct elf_file *file)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header)) {
        elf_file_close(file);
        return -ENOEXEC;
    }
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = build_id_from(id, size > 0 ? size : 0);
    return 0;
}

static int elf_file_map(struct elf_file *file, int fd)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)};
    elf_cntl(file->elf, ELF_C_FDDONE);
    return identify(file);
}

int elf_file_open(struct elf_file *file, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open(path, 0, &status);
    TRY(fd);
    TRY(elf_file_map(file, fd));
    file->status = status;
    return 0;
}

int elf_file_adopt(struct elf_file *file, void *image, size_t size)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory(image, size), .image = image};
    return identify(file);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->image);
    *file = (struct elf_file){0};
}

struct build_id elf_file_identity(const struct elf_file *file)
{
    const void *bytes = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    if (id_size > 0)
        return build_id_from(bytes, id_size);
    size_t size = 0;
    bytes = elf_rawfile(file->elf, &size);
    return build_id_from_fingerprint(bytes ? fingerprint_of(bytes, size) : LOST_FILE_FINGERPRINT);
}

static struct elf_section describe(Elf_Scn *handle)
{
    struct elf_section section = {.handle = handle};
    return gelf_getshdr(handle, &section.header) ? section : (struct elf_section){0};
}

bool elf_section_next(Elf *elf, struct elf_section *section)
{
    *section = describe(elf_nextscn(elf, section->handle));
    return section->handle;
}

struct elf_section elf_section_at(Elf *elf, size_t index)
{
    return describe(elf_getscn(elf, index));
}

const char *elf_section_name(Elf *elf, const struct elf_section *section)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, section->header.sh_name);
    return name ? name : "";
}

struct elf_section elf_section_named(Elf *elf, const char *name)
{
    struct elf_section section = {0};
    while (elf_section_next(elf, &section) && strcmp(elf_section_name(elf, &section), name) != 0)
        continue;
    return section;
}

struct elf_section elf_section_of_type(Elf *elf, unsigned type)
{
    struct elf_section section = {0};
    while (elf_section_next(elf, &section) && section.header.sh_type != type)
        continue;
    return section;
}

struct cursor elf_section_bytes(Elf *elf, const struct elf_section *section)
{
    const Elf_Data *data = elf_rawdata(section->handle, NULL);
    if (!data || !data->d_buf)
        return cursor_over(NULL, 0);
    struct cursor bytes = cursor_over(data->d_buf, data->d_size);
    bool is_little_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2LSB;
    bytes.swapped = is_little_endian != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    return bytes;
}
