#include "trigger/files.h"

#include "base/scope.h"
#include "object/elf_file.h"
#include "os/arch/go_prologue.h"

#include <gelf.h>
#include <limits.h>

struct found_file {
    char root[32], path[PATH_MAX];
    struct stat status;
};

/* A deleted file can still be reached if it is the program, or with privilege. */
static bool locate_deleted(pid_t tid, const struct memory_mapping *mapping,
                           struct found_file *found)
{
    snprintf(found->path, sizeof found->path, "/proc/%d/exe", tid);
    if (!stat(found->path, &found->status) && found->status.st_ino == mapping->inode)
        return true;
    snprintf(found->path, sizeof found->path, "%s",
             memory_mapped_file(tid, mapping->start, mapping->end).text);
    return !stat(found->path, &found->status);
}

/* The kernel gives the path from our root after a chroot, and from its own in a container. */
static bool locate(pid_t tid, const struct memory_mapping *mapping, struct found_file *found)
{
    *found->root = '\0';
    if (mapping->is_deleted)
        return locate_deleted(tid, mapping, found);
    snprintf(found->root, sizeof found->root, "/proc/%d/root", tid);
    snprintf(found->path, sizeof found->path, "%s%s", found->root, mapping->path);
    bool exists = !stat(found->path, &found->status);
    snprintf(found->path, sizeof found->path, "%s", mapping->path);
    return exists || !stat(found->path, &found->status);
}

static void skip_go_prologues(const struct object *object, symbol_list *symbols)
{
    ARRAY_EACH (symbol, symbols) {
        size_t size;
        const uint8_t *code = object_bytes(object, symbol->address, &size);
        if (code && symbol->kind == SYMBOL_FUNCTION)
            symbol->address += go_prologue_length(code, MIN(size, symbol->size));
    }
}

static int read_definitions(struct code_file *file, const location_list *locations,
                            tly_error *error)
{
    if (!file->object)
        return 0;
    file->is_go = object_is_go(file->object);
    for (size_t i = 0; i < locations->count; i++) {
        enum location_role role = locations->items[i].role;
        if (!file->is_go && (role == LOCATION_GO_SCHEDULE || role == LOCATION_GO_RESUME))
            continue;
        symbol_list *symbols = &file->by_location[i].symbols;
        TRY(object_find_symbol(file->object, locations->items[i].name, symbols, error));
        if (file->is_go)
            skip_go_prologues(file->object, symbols);
        file->is_loader |= role == LOCATION_LOADER && symbols->count;
        file->has_go_scheduler |= role == LOCATION_GO_RESUME && symbols->count;
    }
    return 0;
}

static int add_file(struct code_files *files, const struct found_file *found, tly_error *error)
{
    struct code_file *file =
        calloc(1, sizeof *file + files->locations->count * sizeof *file->by_location);
    if (!file || !ARRAY_PUSH(&files->files, file)) {
        free(file);
        return FAIL_MEMORY(error);
    }
    file->status = found->status;
    struct object_search search = {.root = found->root};
    object_open(&file->object, found->path, NULL, &search, NULL);
    return read_definitions(file, files->locations, error);
}

int code_files_find(struct code_files *files, pid_t tid, const struct memory_mapping *mapping,
                    struct code_file **file, tly_error *error)
{
    *file = NULL;
    struct found_file found;
    if (locate(tid, mapping, &found)) {
        /* A program that is rebuilt during the run may get its old inode. */
        const struct stat *status = &found.status;
        uint64_t identity[] = {status->st_dev, status->st_ino, status->st_size,
                               status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
        ssize_t number = intern_bytes(&files->identities, identity, sizeof identity);
        if (number < 0 || (size_t)number > files->files.count)
            return FAIL_MEMORY(error);
        if ((size_t)number == files->files.count)
            TRY(add_file(files, &found, error));
        if (files->files.items[number]->object)
            *file = files->files.items[number];
    }
    if (!*file && !files->unreadable)
        files->unreadable = intern_string(&files->strings, mapping->path);
    return 0;
}

void code_files_free(struct code_files *files)
{
    ARRAY_EACH (file, &files->files) {
        for (size_t i = 0; i < files->locations->count; i++) {
            array_free(&(*file)->by_location[i].symbols);
            array_free(&(*file)->by_location[i].got_entries);
        }
        object_close((*file)->object);
        free(*file);
    }
    array_free(&files->files);
    intern_free(&files->identities);
    intern_free(&files->strings);
}

const address_list *code_file_got_entries(struct code_file *file, const location_list *locations,
                                          size_t location)
{
    struct definitions *definitions = &file->by_location[location];
    if (!EXCHANGE(definitions->has_got_entries, true))
        object_find_got_entries(file->object, locations->items[location].name, 0,
                                &definitions->got_entries, NULL);
    return &definitions->got_entries;
}

bool code_file_bias(const struct code_file *file, const struct memory_mapping *mapping,
                    uint64_t *bias)
{
    uint64_t end_offset = mapping->offset + (mapping->end - mapping->start);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object_elf(file->object), i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset < end_offset &&
            mapping->offset < segment.p_offset + segment.p_filesz) {
            *bias = mapping->start - mapping->offset + segment.p_offset - segment.p_vaddr;
            return true;
        }
    }
    return false;
}
