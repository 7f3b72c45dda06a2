/* One ELF file in memory. It holds no descriptor, so thousands can be open. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "object/build_id.h"

#include <gelf.h>
#include <sys/stat.h>

/* A zeroed one is closed. */
struct elf_file {
    Elf *elf;
    void *image;            /* its bytes, if they came from no file */
    ARRAY(void *) unpacked; /* the bytes of sections that were compressed with zstd */
    bool is_mapped;
    struct build_id build_id;
    struct stat status; /* if it was opened by its path */
};

/* A mapped file that shrinks raises SIGBUS, so files are read into memory unless the program calls
 * this to say that it handles the signal. Packaged files are always mapped. */
void elf_files_allow_mapping(void);
/* Package managers replace a file by renaming a new one over it, and never change its bytes. */
bool path_is_packaged(const char *path);

/* These return 0 or -errno, and -ENOEXEC for what is not ELF. */
int elf_file_open(struct elf_file *file, const char *path);
/* Below a root, as regular_file_open_in takes it. */
int elf_file_open_in(struct elf_file *file, const char *root, const char *path);
/* Takes over `image`, which came from malloc, whatever it returns. */
int elf_file_adopt(struct elf_file *file, void *image, size_t size);
void elf_file_close(struct elf_file *file);
/* Replaces the file's mapping with a private copy, unless it is large, because `cp` or a shell may
 * overwrite it in place during a recording. */
void elf_file_snapshot(struct elf_file *file);
/* Each is read from its bytes as they are now. */
struct build_id elf_file_build_id(const struct elf_file *file);
struct build_id elf_file_fingerprint(const struct elf_file *file);
/* Decompresses what libelf before 0.189 cannot. False if a section had to be left as it was. */
bool elf_file_unpack_zstd(struct elf_file *file);

struct elf_section {
    Elf_Scn *handle; /* NULL if there is no such section */
    GElf_Shdr header;
};

/* Steps to the next section, or from a zeroed one to the first. `elf` may be NULL. */
bool elf_section_next(Elf *elf, struct elf_section *section);
struct elf_section elf_section_at(Elf *elf, size_t index);
struct elf_section elf_section_named(Elf *elf, const char *name);
struct elf_section elf_section_of_type(Elf *elf, unsigned type);
const char *elf_section_name(Elf *elf, const struct elf_section *section);
/* Empty if the section is absent or has no bytes in this file. */
struct cursor elf_section_bytes(Elf *elf, const struct elf_section *section);
