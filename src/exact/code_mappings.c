#include "exact/code_mappings.h"

#include "base/intern.h"
#include "exact/arena.h"
#include "exact/responder.h"
#include "object/object.h"

#include <gelf.h>
#include <string.h>

enum {
    MAX_MAPPINGS = 1 << (64 - LOCATION_ADDRESS_BITS),
    /* Past so much padding, only aligned addresses are tried for the next function. */
    MAX_PADDING = 64,
    FUNCTION_ALIGNMENT = 16,
};

struct listed_file {
    uint64_t bounds_offset; /* in the arena */
    uint32_t bounds_count;
    bool is_go;
};

struct code_mappings {
    struct intern file_keys, mapping_keys, paths; /* the first two number the arrays' items */
    ARRAY(struct listed_file) files;
    ARRAY(struct exact_mapping) mappings;
};

typedef ARRAY(struct function_bounds) bounds_list;

static enum function_role role_of(const char *symbol)
{
    return !symbol                      ? ROLE_FUNCTION
           : symbol_cold_suffix(symbol) ? ROLE_COLD_PART
           : symbol_is_stub(symbol)     ? ROLE_STUB
                                        : ROLE_FUNCTION;
}

static void list_segment(struct object *object, const GElf_Phdr *segment, bounds_list *list)
{
    uint64_t end = segment->p_vaddr + MIN(segment->p_filesz, UINT32_MAX - segment->p_offset);
    uint64_t to_offset = segment->p_offset - segment->p_vaddr;
    for (uint64_t address = segment->p_vaddr, last_end = address; address < end;) {
        ssize_t number = object_find_function(object, address);
        if (number < 0) {
            address = address - last_end < MAX_PADDING ? address + 1
                                                       : (address | (FUNCTION_ALIGNMENT - 1)) + 1;
            continue;
        }
        struct object_function function = object_function(object, number);
        /* A signal trampoline's unwind table begins a byte before its symbol. */
        if (!function.symbol && object_find_function(object, address + 1) != number)
            function.size = 0;
        uint64_t start = MAX(function.address, last_end);
        address = last_end = MIN(MAX(function.address + function.size, address + 1), end);
        if (!ARRAY_PUSH(list, (struct function_bounds){start + to_offset, address + to_offset,
                                                       role_of(function.symbol)}))
            return;
    }
}

/* A file that can't be read has no functions, and its calls are still followed. */
static struct listed_file list_functions(const struct exact_engine *engine, const char *root,
                                         const char *path)
{
    struct object *object;
    struct object_search search = {.root = root, .uses_cache = true};
    if (object_open(&object, path, NULL, &search, NULL) < 0)
        return (struct listed_file){0};
    AUTO(array_free) bounds_list list = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object_elf(object), i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_offset < UINT32_MAX)
            list_segment(object, &segment, &list);
    struct listed_file file = {.is_go = object_is_go(object)};
    object_close(object);
    size_t size = list.count * sizeof *list.items;
    file.bounds_offset = size ? arena_take_room(engine->arena, engine->slab_count, size) : 0;
    if (file.bounds_offset) {
        memcpy((char *)engine->arena + file.bounds_offset, list.items, size);
        file.bounds_count = list.count;
    }
    return file;
}

/* Returns its number, or -ENOMEM. A rebuilt program may get its old inode. */
static ssize_t find_file(const struct exact_engine *engine, pid_t tid, const char *path)
{
    struct code_mappings *known = engine->code_mappings;
    char root[32], reached[sizeof root + MAX_PATH_SIZE];
    snprintf(root, sizeof root, "/proc/%d/root", tid);
    snprintf(reached, sizeof reached, "%s%s", root, path);
    struct stat status = {0};
    if (stat(reached, &status))
        stat(path, &status);
    const char *kept = intern_string(&known->paths, path);
    uint64_t key[] = {(uintptr_t)kept, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                      status.st_ctim.tv_nsec};
    if (!kept)
        return -ENOMEM;
    return INTERN_ITEM(&known->file_keys, key, sizeof key, &known->files,
                       list_functions(engine, root, path));
}

static void answer(void *context, enum request_kind kind, struct request *request, const char *path)
{
    (void)kind;
    const struct exact_engine *engine = context;
    struct code_mappings *known = engine->code_mappings;
    ssize_t file = find_file(engine, request->tid, path);
    if (file < 0)
        return;
    struct exact_mapping mapping = {intern_string(&known->paths, path), request->start,
                                    request->end - request->start, request->offset,
                                    request->mapped_ns};
    if (engine->options.on_mapping)
        engine->options.on_mapping(engine->options.context, request->tid, &mapping);
    uint64_t key[] = {file, mapping.start, mapping.size, mapping.offset};
    ssize_t number = intern_bytes(&known->mapping_keys, key, sizeof key);
    if ((size_t)number == known->mappings.count && number + 1 < MAX_MAPPINGS &&
        !ARRAY_PUSH(&known->mappings, mapping))
        return;
    request->mapping_number = (size_t)number < known->mappings.count ? number + 1 : 0;
    request->bounds_offset = known->files.items[file].bounds_offset;
    request->bounds_count = known->files.items[file].bounds_count;
    request->is_go = known->files.items[file].is_go;
}

int code_mappings_open(struct exact_engine *engine, tly_error *error)
{
    engine->code_mappings = calloc(1, sizeof *engine->code_mappings);
    return engine->code_mappings ? responder_set(engine, REQUEST_FUNCTIONS, answer, engine, error)
                                 : FAIL_MEMORY(error);
}

struct exact_place code_mappings_place(const struct exact_engine *engine, uint64_t location)
{
    const struct code_mappings *known = engine->code_mappings;
    size_t place = (location >> LOCATION_ADDRESS_BITS) - 1;
    return (struct exact_place){place < known->mappings.count ? &known->mappings.items[place]
                                                              : NULL,
                                location_address(location)};
}

void code_mappings_close(struct exact_engine *engine)
{
    struct code_mappings *known = TAKE(engine->code_mappings);
    if (!known)
        return;
    intern_free(&known->file_keys);
    intern_free(&known->mapping_keys);
    intern_free(&known->paths);
    array_free(&known->files);
    array_free(&known->mappings);
    free(known);
}
