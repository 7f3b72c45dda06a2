/* Finding the right build of a file, and its debug information. */
#include "base/text.h"
#include "object/internal.h"

#include "os/file/trust.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <link.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <zlib.h>

enum {
    EMBEDDED_SYMBOLS_LIMIT = 256 << 20
};

struct search {
    const struct object_search *where;
    const struct build_id *expected; /* NULL takes any build */
    struct elf_file *file;
    const struct elf_file *program; /* if the search is for its debug file */
    bool met_other_build;
    int failure; /* of the last file that was tried */
};

static bool is_expected(const struct search *search)
{
    if (!search->expected)
        return true;
    struct build_id id = build_id_fingerprint(search->expected) ? elf_file_fingerprint(search->file)
                                                                : search->file->build_id;
    return build_id_equal(search->expected, &id);
}

static bool accept_file(struct search *search, int result)
{
    search->failure = result;
    if (result < 0)
        return false;
    /* Anyone can give a file any build ID. */
    uid_t owner = search->file->status.st_uid;
    if ((!search->program || owner == search->program->status.st_uid || trust_user(owner)) &&
        is_expected(search))
        return true;
    search->met_other_build = true;
    elf_file_close(search->file);
    return false;
}

/* Tries the path under the search's root, and then as it is. */
PRINTF_LIKE(2) static bool try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_INTO(path, format);
    const char *root = search->where->root;
    return (*root && accept_file(search, elf_file_open_in(search->file, root, path))) ||
           accept_file(search, elf_file_open(search->file, path));
}

static bool try_store(struct search *search, const char *folder, const char *suffix)
{
    struct build_id_text id = build_id_text(search->expected);
    return try_path(search, "%s/.build-id/%.2s/%s%s", folder, id.text, id.text + 2, suffix);
}

/* perf keeps a copy of each file that it has recorded. */
static bool try_perf_cache(struct search *search, const char *suffix)
{
    const char *home = trust_folder_in("HOME");
    return home && try_store(search, FORMATTED("%s/.debug", home), suffix);
}

static bool try_debuginfod(struct search *search, const char *kind)
{
    AUTO_FREE char *path =
        search->where->uses_debuginfod ? debuginfod_fetch(kind, search->expected) : NULL;
    return path && accept_file(search, elf_file_open(search->file, path));
}

static int open_vdso(struct elf_file *file)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return -ENOENT;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *image = malloc(size);
    return image ? elf_file_adopt(file, memcpy(image, header, size), size) : -ENOMEM;
}

int locate_file(struct object *object, const struct build_id *expected, tly_error *error)
{
    struct search search = {&object->search, expected, &object->file};
    bool is_vdso = !strcmp(object->path, "[vdso]");
    if (is_vdso ? accept_file(&search, open_vdso(search.file))
                : try_path(&search, "%s", object->path))
        return 0;
    struct search at_path = search;
    uint64_t fingerprint = expected ? build_id_fingerprint(expected) : 0;
    if (fingerprint == LOST_FILE_FINGERPRINT && at_path.met_other_build)
        return FAIL(error, ESTALE, "%s was replaced before the recorder could read it",
                    object->path);
    if (fingerprint && at_path.met_other_build)
        return FAIL(error, ESTALE, "%s has changed since it was recorded", object->path);
    if (expected && !fingerprint &&
        (try_store(&search, "/usr/lib", "") || try_store(&search, "/usr/lib/debug", "") ||
         try_perf_cache(&search, is_vdso ? "/vdso" : "/elf") ||
         try_debuginfod(&search, "executable")))
        return 0;
    if (expected && at_path.met_other_build)
        return FAIL(error, ESTALE, "%s is not the build that was recorded (build ID %s)",
                    object->path, build_id_text(expected).text);
    if (at_path.failure == -ENOEXEC)
        return FAIL(error, ENOEXEC, "%s is not an ELF file", object->path);
    return FAIL_SYSTEM(error, at_path.failure, "cannot open %s", object->path);
}

static bool has_checksum(const struct elf_file *file, uint32_t checksum)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* .gnu_debuglink names the file, and has a checksum that stands in for a missing build ID. */
static bool try_debug_link(struct search *search, const struct object *object)
{
    static const struct {
        const char *before, *after;
    } folders[] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(object->file.elf, &checksum);
    int folder_length = (int)(basename(object->path) - object->path);
    for (size_t i = 0; name && i < LENGTH_OF(folders); i++) {
        if (!try_path(search, "%s%.*s%s%s", folders[i].before, folder_length, object->path,
                      folders[i].after, name))
            continue;
        /* A link may bear the stripped file's own name, which then has the right ID too. */
        bool is_stripped = elf_section_named(search->file->elf, ".gnu_debuglink").handle;
        if (!is_stripped && (search->expected || has_checksum(search->file, checksum)))
            return true;
        search->met_other_build |= !is_stripped;
        elf_file_close(search->file);
    }
    return false;
}

static bool search_debug_file(struct object *object)
{
    struct search search = {
        .where = &object->search, .file = &object->debug_file, .program = &object->file};
    search.expected = object->file.build_id.size ? &object->file.build_id : NULL;
    bool is_found = search.expected ? try_store(&search, "/usr/lib/debug", ".debug") ||
                                          try_debug_link(&search, object) ||
                                          try_perf_cache(&search, "/debug") ||
                                          try_debuginfod(&search, "debuginfo")
                                    : try_debug_link(&search, object);
    if (!is_found && search.met_other_build && !object_has_own_dwarf(object))
        object_note_problem(object, "its debug file is another build's, or another user's");
    return is_found;
}

/* prelink and its like move a file's code, and keep its build ID. */
static bool has_moved(const struct object *object)
{
    struct elf_section code = elf_section_named(object->file.elf, ".text");
    struct elf_section described = elf_section_named(object->debug_file.elf, ".text");
    return code.handle && described.handle && code.header.sh_addr != described.header.sh_addr;
}

Elf *locate_debug_file(struct object *object)
{
    if (!EXCHANGE(object->has_sought.debug_file, true) && object->file.elf &&
        search_debug_file(object) && has_moved(object)) {
        object_note_problem(object, "its code has been moved since its debug file was made");
        elf_file_close(&object->debug_file);
    }
    return object->debug_file.elf;
}

/* It has no build ID, but each unit in it has an ID of its own. */
bool locate_package(struct object *object, struct elf_file *file)
{
    struct search search = {.where = &object->search, .file = file, .program = &object->file};
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(object->file.elf, &checksum);
    int folder_length = (int)(basename(object->path) - object->path);
    return try_path(&search, "%s.dwp", object->path) ||
           (link && try_path(&search, "%.*s%s.dwp", folder_length, object->path, link)) ||
           try_path(&search, "/usr/lib/debug%s.dwp", object->path);
}

static lzma_ret unpack_xz(struct elf_file *file, struct cursor packed)
{
    size_t packed_size = cursor_left(&packed);
    lzma_ret result = packed_size ? LZMA_BUF_ERROR : LZMA_DATA_ERROR;
    for (size_t room = 4 * packed_size, tried = 0;
         result == LZMA_BUF_ERROR && tried < EMBEDDED_SYMBOLS_LIMIT; tried = room) {
        room = MIN(2 * room, EMBEDDED_SYMBOLS_LIMIT);
        AUTO_FREE uint8_t *image = malloc(room);
        if (!image)
            return LZMA_MEM_ERROR;
        uint64_t memory_limit = EMBEDDED_SYMBOLS_LIMIT;
        size_t taken = 0, size = 0;
        result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &taken, packed_size,
                                           image, &size, room);
        if (result == LZMA_OK)
            elf_file_adopt(file, TAKE(image), size);
    }
    return result;
}

Elf *locate_embedded_symbols(struct object *object)
{
    if (!EXCHANGE(object->has_sought.embedded_symbols, true)) {
        struct elf_section section = elf_section_named(object->file.elf, ".gnu_debugdata");
        lzma_ret result =
            unpack_xz(&object->embedded_symbols, elf_section_bytes(object->file.elf, &section));
        if (section.handle && !object->embedded_symbols.elf)
            object_note_problem(object, "its .gnu_debugdata, which names functions, %s",
                                result == LZMA_MEM_ERROR ? "does not fit in memory"
                                : result == LZMA_BUF_ERROR || result == LZMA_MEMLIMIT_ERROR
                                    ? "unpacks to over 256 MiB"
                                    : "is damaged");
    }
    return object->embedded_symbols.elf;
}
