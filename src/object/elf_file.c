#include "object/elf_file.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file/trust.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <zstd.h>

static bool may_map_any_file;

static int identify(struct elf_file *file)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header)) {
        elf_file_close(file);
        return -ENOEXEC;
    }
    file->build_id = elf_file_build_id(file);
    return 0;
}

void elf_files_allow_mapping(void)
{
    may_map_any_file = true;
}

bool path_is_packaged(const char *path)
{
    return text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/");
}

int elf_file_open(struct elf_file *file, const char *path)
{
    return elf_file_open_in(file, "", path);
}

int elf_file_open_in(struct elf_file *file, const char *root, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open_in(root, path, 0, &status);
    TRY(fd);
    bool maps = may_map_any_file || (!*root && path_is_packaged(path));
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_begin(fd, maps ? ELF_C_READ_MMAP : ELF_C_READ, NULL),
                              .is_mapped = maps,
                              .status = status};
    if (elf_kind(file->elf) == ELF_K_ELF &&
        elf_cntl(file->elf, maps ? ELF_C_FDDONE : ELF_C_FDREAD)) {
        elf_file_close(file);
        return -EIO;
    }
    return identify(file);
}

void elf_file_snapshot(struct elf_file *file)
{
    const size_t largest = 8 << 20;
    size_t size = 0;
    char *bytes = file->is_mapped ? elf_rawfile(file->elf, &size) : NULL;
    if (!bytes || (uintptr_t)bytes % getpagesize() || size > largest)
        return;
    void *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    memcpy(copy, bytes, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes) == MAP_FAILED)
        munmap(copy, size);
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
    ARRAY_EACH (bytes, &file->unpacked)
        free(*bytes);
    array_free(&file->unpacked);
    *file = (struct elf_file){0};
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    return build_id_from(id, MAX(size, 0));
}

struct build_id elf_file_fingerprint(const struct elf_file *file)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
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

static bool unpack_section(struct elf_file *file, struct elf_section *section, uint64_t size)
{
    const uint64_t greatest_ratio = 1024;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < skipped || size / greatest_ratio > data->d_size)
        return false;
    AUTO_FREE char *bytes = malloc(size);
    if (!bytes ||
        ZSTD_decompress(bytes, size, (char *)data->d_buf + skipped, data->d_size - skipped) !=
            size ||
        !ARRAY_PUSH(&file->unpacked, bytes))
        return false;
    data->d_buf = TAKE(bytes);
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section->handle, &section->header);
}

bool elf_file_unpack_zstd(struct elf_file *file)
{
    const GElf_Word zstd = 2; /* only recent headers name it */
    bool is_whole = true;
    GElf_Chdr packing;
    for (struct elf_section section = {0}; elf_section_next(file->elf, &section);)
        if (section.header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section.handle, &packing) &&
            packing.ch_type == zstd)
            is_whole &= unpack_section(file, &section, packing.ch_size);
    return is_whole;
}
