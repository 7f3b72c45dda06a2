#include "object/internal.h"
#include "os/process/limits.h"

#include "base/text.h"

struct object *object_create(const char *path, const struct object_search *search)
{
    AUTO(guard_object) struct object *object = calloc(1, sizeof *object);
    if (!object)
        return NULL;
    object->path = intern_string(&object->strings, path);
    object->search.root =
        intern_string(&object->strings, search && search->root ? search->root : "");
    object->search.uses_debuginfod = search && search->uses_debuginfod;
    object->search.uses_cache = search && search->uses_cache;
    return object->path && object->search.root ? TAKE(object) : NULL;
}

bool object_map_flat(struct object *object)
{
    return ARRAY_PUSH(&object->segments, (struct segment){.size = UINT64_MAX});
}

static int read_segments(struct object *object, tly_error *error)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(object->file.elf, i, &header); i++) {
        struct segment segment = {header.p_vaddr, header.p_offset, header.p_filesz};
        if (header.p_type == PT_LOAD && !ARRAY_PUSH(&object->segments, segment))
            return FAIL_MEMORY(error);
    }
    return 0;
}

int object_open(struct object **result, const char *path, const struct build_id *expected,
                const struct object_search *search, tly_error *error)
{
    *result = NULL;
    AUTO(guard_object) struct object *object = object_create(path, search);
    if (!object)
        return FAIL_MEMORY(error);
    TRY(locate_file(object, expected && expected->size ? expected : NULL, error));
    TRY(read_segments(object, error));
    object->build_id =
        expected && build_id_fingerprint(expected) ? *expected : object->file.build_id;
    object->list_functions = symbols_list_functions;
    *result = TAKE(object);
    return 0;
}

void object_close(struct object *object)
{
    if (!object)
        return;
    source_index_free(object->source);
    go_table_free(object->go_table);
    jit_free(object->jit);
    map_free(&object->carried_source);
    dwarf_cfi_end(object->eh_frame);
    package_close(object->package);
    dwarf_end(object->dwarf);
    elf_file_close(&object->embedded_symbols);
    name_table_close(&object->cached_functions);
    name_table_close(&object->cached_inlined);
    map_free(&object->identities);
    elf_file_close(&object->debug_file);
    elf_file_close(&object->file);
    array_free(&object->other_spans);
    array_free(&object->unexported);
    map_free(&object->others_by_address);
    map_free(&object->first_addresses);
    array_free(&object->functions);
    array_free(&object->variables);
    array_free(&object->segments);
    intern_free(&object->strings);
    free(object);
}

bool object_rename(struct object *object, const char *path)
{
    const char *copy = intern_string(&object->strings, path);
    object->path = copy ? copy : object->path;
    return copy;
}

const char *object_path(const struct object *object)
{
    return object->path;
}

const struct build_id *object_build_id(const struct object *object)
{
    return &object->build_id;
}

struct build_id object_fingerprint(const struct object *object)
{
    return elf_file_fingerprint(&object->file);
}

void object_take_fingerprint(struct object *object)
{
    object->build_id = object_fingerprint(object);
}

void object_snapshot(struct object *object)
{
    if (!path_is_packaged(object->path))
        elf_file_snapshot(&object->file);
}

bool object_is_intact(const struct object *object)
{
    struct build_id now = build_id_fingerprint(&object->build_id)
                              ? object_fingerprint(object)
                              : elf_file_build_id(&object->file);
    return build_id_equal(&now, &object->build_id);
}

const struct stat *object_file_status(const struct object *object)
{
    return &object->file.status;
}

bool object_is_program(const struct object *object)
{
    GElf_Ehdr file;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object->file.elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return gelf_getehdr(object->file.elf, &file) && file.e_type == ET_EXEC;
}

bool object_offset_to_address(const struct object *object, uint64_t offset, uint64_t *address)
{
    ARRAY_EACH (segment, &object->segments) {
        if (span_holds(&(struct span){segment->offset, segment->size}, offset)) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

static const struct segment *segment_at(const struct object *object, uint64_t address)
{
    ARRAY_EACH (segment, &object->segments)
        if (span_holds(&(struct span){segment->address, segment->size}, address))
            return segment;
    return NULL;
}

bool object_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset)
{
    const struct segment *segment = segment_at(object, address);
    if (segment)
        *offset = address - segment->address + segment->offset;
    return segment;
}

const uint8_t *object_bytes(const struct object *object, uint64_t address, size_t *size)
{
    *size = 0;
    size_t file_size = 0;
    const char *file = object->file.elf ? elf_rawfile(object->file.elf, &file_size) : NULL;
    const struct segment *segment = segment_at(object, address);
    if (!file || !segment)
        return NULL;
    uint64_t skipped = address - segment->address, offset = segment->offset + skipped;
    if (offset >= file_size)
        return NULL;
    *size = MIN(segment->size - skipped, file_size - offset);
    return (const uint8_t *)file + offset;
}

bool object_is_go(const struct object *object)
{
    return elf_section_named(object->file.elf, ".go.buildinfo").handle;
}

unsigned object_machine(const struct object *object)
{
    GElf_Ehdr header;
    return gelf_getehdr(object->file.elf, &header) ? header.e_machine : EM_NONE;
}

uid_t object_owner(const struct object *object)
{
    return object->file.elf && !object->file.image ? object->file.status.st_uid : (uid_t)-1;
}

Elf *object_elf(const struct object *object)
{
    return object->file.elf;
}

Dwarf_CFI *object_eh_frame(struct object *object)
{
    if (!EXCHANGE(object->has_sought.eh_frame, true) && object->file.elf)
        object->eh_frame = dwarf_getcfi_elf(object->file.elf);
    return object->eh_frame;
}

static bool has_dwarf(Elf *elf, const char *part)
{
    char plain[32], compressed[32];
    snprintf(plain, sizeof plain, ".debug_%s", part);
    snprintf(compressed, sizeof compressed, ".zdebug_%s", part);
    return elf_section_named(elf, plain).handle || elf_section_named(elf, compressed).handle;
}

bool object_has_own_dwarf(const struct object *object)
{
    return has_dwarf(object->file.elf, "info");
}

bool object_may_have_source(const struct object *object)
{
    return object->file.elf || object->jit || object->carried_source.count ||
           object_is_python(object);
}

void object_hold_debug_file(struct object *object)
{
    if (!object_has_own_dwarf(object) || !elf_section_of_type(object->file.elf, SHT_SYMTAB).handle)
        locate_debug_file(object);
}

static struct elf_file *file_with_dwarf(struct object *object)
{
    return !object_has_own_dwarf(object) && locate_debug_file(object) ? &object->debug_file
                                                                      : &object->file;
}

/* libdw inflates every section that it knows. Those about variables and macros can be a third. */
static void hide_unused_dwarf(Elf *elf)
{
    for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
        const char *name = elf_section_name(elf, &section);
        section.header.sh_type = SHT_NOBITS;
        if (text_starts_with(name, ".debug_loc") || text_starts_with(name, ".debug_mac"))
            gelf_update_shdr(section.handle, &section.header);
    }
}

/* libdw ends the process when memory runs out. Visiting all of a compressed file takes many times
 * its size; of a large file only a part is visited. */
static bool has_room_for_dwarf(Elf *elf)
{
    const size_t growth = 12, most_visited = 16 << 20;
    size_t size = 0;
    elf_rawfile(elf, &size);
    return limits_allow_memory(growth * MIN(size, most_visited));
}

void object_note_problem(struct object *object, const char *format, ...)
{
    char text[8192];
    FORMAT_INTO(text, format);
    if (!object->debug_problem)
        object->debug_problem = intern_string(&object->strings, text);
}

const char *object_debug_problem(const struct object *object)
{
    return object->debug_problem;
}

static void open_dwarf(struct object *object, struct elf_file *file)
{
    bool is_promised = has_dwarf(file->elf, "info");
    if (!has_room_for_dwarf(file->elf)) {
        if (is_promised)
            object_note_problem(object, "it needs more memory than 'ulimit -v' allows");
        return;
    }
    hide_unused_dwarf(file->elf);
    if (!elf_file_unpack_zstd(file))
        object_note_problem(object, "a section cannot be decompressed");
    object->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    Dwarf_CU *first;
    if (is_promised && (!object->dwarf ||
                        dwarf_get_units(object->dwarf, NULL, &first, NULL, NULL, NULL, NULL) < 0))
        object_note_problem(object, "%s", dwarf_errmsg(-1));
    else if (object->dwarf && elf_section_named(file->elf, ".gnu_debugaltlink").handle &&
             !dwarf_getalt(object->dwarf))
        object_note_problem(object, "the file that its .gnu_debugaltlink names is missing");
}

Dwarf *object_dwarf(struct object *object)
{
    if (!EXCHANGE(object->has_sought.dwarf, true) && object->file.elf)
        open_dwarf(object, file_with_dwarf(object));
    return object->dwarf;
}

Dwarf_CFI *object_debug_frame(struct object *object)
{
    /* Opening DWARF inflates all its sections, and most files have none for frames. */
    return has_dwarf(file_with_dwarf(object)->elf, "frame") ? dwarf_getcfi(object_dwarf(object))
                                                            : NULL;
}
