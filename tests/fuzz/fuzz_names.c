/* All that gives names to addresses: ELF files, with Go's table, JIT maps, jitdump files, kallsyms,
 * the cache of the kernel's names, and the names that a recording carries. */
#include "fuzz/fuzz.h"

#include "object/go_table.h"
#include "object/jit.h"

#include <limits.h>

enum kind {
    ELF_FILE,
    JIT_MAP,
    KALLSYMS,
    CACHED_NAMES,
    EMBEDDED_NAMES,
    JITDUMP,
    KINDS
};

enum {
    FIRST_ADDRESS = 0x400, /* the seeds have their code here */
    LAST_ADDRESS = 0x600,
    STRIDE = 24
};

static int open_kernel(struct object **object, struct cursor input, bool is_cached)
{
    static const char usual[] = "400 T _text\n";
    char cache[PATH_MAX];
    REQUIRE(realpath("scratch", cache) && !setenv("XDG_CACHE_HOME", cache, true));
    fuzz_write_file("machine/proc/kallsyms", is_cached ? cursor_over(usual, strlen(usual)) : input);
    TRY(object_open_kernel(object, NULL, &fuzz_error));
    if (is_cached) {
        fuzz_write_file("scratch/tallyho/names/kernel-boot-0.names", input);
        object_cache_kernel(*object);
    }
    return 0;
}

/* The file grows between two readings. */
static int open_jit(struct object **object, const char *path, struct cursor input)
{
    AUTO(jit_file_close) struct jit_file file = {0};
    fuzz_write_file(path, cursor_over(input.at, cursor_left(&input) / 2));
    REQUIRE((*object = jit_create(1)) && !jit_file_open(&file, "", path, -1, NULL));
    REQUIRE(!jit_file_read(&file, *object, 1, false));
    fuzz_write_file(path, input);
    REQUIRE(!jit_file_read(&file, *object, 2, true));
    for (uint64_t address = FIRST_ADDRESS; address < LAST_ADDRESS; address += STRIDE)
        jit_keep(*object, address);
    return 0;
}

static int open_object(struct object **object, enum kind kind, struct cursor input)
{
    switch (kind) {
    case ELF_FILE:
        return object_open(object, fuzz_write_file("scratch/file", input), NULL, NULL, &fuzz_error);
    case JIT_MAP:
        return open_jit(object, "scratch/tmp/perf-1.map", input);
    case JITDUMP:
        return open_jit(object, "scratch/jit-1.dump", input);
    case EMBEDDED_NAMES:
        return object_import(object, input.at, cursor_left(&input), &fuzz_error);
    default:
        return open_kernel(object, input, kind == CACHED_NAMES);
    }
}

static void look_up(struct object *object, uint64_t address)
{
    struct go_frame frame;
    go_frame_at(object, address, &frame);
    address = jit_locate(object, address, address % 3).address;
    ssize_t function = object_find_function(object, address);
    REQUIRE(function < 0 || strlen(object_function_name(object, function)) < SIZE_MAX);
    object_keep_function(object, address);
    REQUIRE(function < 0 || object_function_identity(object, function).name);
    const struct function_identity *source[DEEPEST_INLINING];
    REQUIRE(object_source_functions(object, address, source) <= LENGTH_OF(source));
    struct source_frame frames[4];
    REQUIRE(object_source_frames(object, address, frames, LENGTH_OF(frames)) <= LENGTH_OF(frames));
}

static void check_round_trip(struct object *object)
{
    AUTO_FREE void *bytes = NULL;
    size_t size;
    struct object *copy = NULL;
    REQUIRE(!object_export(object, &bytes, &size, NULL));
    REQUIRE(!size || !object_import(&copy, bytes, size, NULL));
    struct object *later = NULL;
    REQUIRE(!size ||
            (!object_import(&later, bytes, size, NULL) && !object_merge(copy, later, NULL)));
    object_close(later);
    object_close(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    enum kind kind = fuzz_choice(&input) % KINDS;
    struct object *object;
    if (!fuzz_accepts(open_object(&object, kind, input)))
        return 0;
    for (uint64_t address = FIRST_ADDRESS; address < LAST_ADDRESS; address += STRIDE)
        look_up(object, address);
    AUTO(array_free) symbol_list symbols = {0};
    AUTO(array_free) address_list slots = {0};
    fuzz_accepts(object_find_symbol(object, "space::leaf", &symbols, &fuzz_error));
    fuzz_accepts(object_find_got_entries(object, "outside", 0, &slots, &fuzz_error));
    check_round_trip(object);
    object_close(object);
    return 0;
}
