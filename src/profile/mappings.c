/* The records that put code at an address. */
#include "base/text.h"
#include "object/jit.h"
#include "profile/replay.h"

#include <sys/mman.h>

struct mapping_record {
    int32_t pid;
    struct mapping mapping;
    struct file_identity identity;
    struct build_id id;
    bool is_code;
    const char *path;
};

static void decode_file(const struct perfdata_record *record, struct cursor *body,
                        struct mapping_record *decoded)
{
    struct cursor file = cursor_part(body, 24);
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t *size = cursor_bytes(&file, 4), *id = cursor_bytes(&file, BUILD_ID_LIMIT);
        if (size && id)
            decoded->id = build_id_from(id, MIN(*size, BUILD_ID_LIMIT));
    } else {
        cursor_u64(&file); /* the device, which overlays and btrfs number otherwise for stat */
        decoded->identity.inode = cursor_u64(&file);
        decoded->identity.generation = cursor_u64(&file);
        if (!decoded->identity.inode && decoded->identity.generation)
            decoded->id = build_id_from_fingerprint(decoded->identity.generation);
    }
    uint32_t protection = cursor_u32(body);
    decoded->is_code &= !protection || protection & PROT_EXEC;
    cursor_u32(body); /* the flags */
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
    return start + MIN(size, UINT64_MAX - start);
}

static bool decode(const struct perfdata_record *record, struct mapping_record *decoded)
{
    struct cursor body = record->body;
    *decoded = (struct mapping_record){.pid = cursor_u32(&body),
                                       .is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA)};
    cursor_u32(&body); /* the thread */
    decoded->mapping.start = cursor_u64(&body);
    decoded->mapping.end = end_of(decoded->mapping.start, cursor_u64(&body));
    decoded->mapping.offset = cursor_u64(&body);
    if (record->type == PERF_RECORD_MMAP2)
        decode_file(record, &body, decoded);
    decoded->path = cursor_string(&body);
    return !body.overrun;
}

static int map_in_kernel(struct replay *replay, struct mapping mapping)
{
    if (!mapping.module)
        return -ENOMEM;
    mapping.module->in_kernel = true;
    map_free(&replay->names.kernel_cache);
    return spaces_map(&replay->spaces, KERNEL_PID, mapping);
}

/* The kernel proper is "[kernel.kallsyms]SYMBOL", with that symbol's address as its offset. */
static int play_kernel_mapping(struct replay *replay, struct mapping_record *decoded)
{
    bool is_proper = text_starts_with(decoded->path, KERNEL_PATH);
    struct module *module =
        spaces_module(&replay->spaces, is_proper ? KERNEL_PATH : decoded->path, decoded->id);
    decoded->mapping.module = module;
    if (!is_proper || !module)
        return map_in_kernel(replay, decoded->mapping);
    struct names *names = &replay->names;
    names->kernel = module;
    module->in_kernel = true;
    names->reference_symbol =
        intern_string(&replay->recording.strings, decoded->path + strlen(KERNEL_PATH));
    names->reference_address = decoded->mapping.offset;
    return 0;
}

static int play_kernel_symbol(struct replay *replay, struct cursor body)
{
    struct mapping mapping = {.start = cursor_u64(&body)};
    mapping.end = end_of(mapping.start, cursor_u32(&body));
    cursor_u16(&body); /* its kind */
    uint16_t flags = cursor_u16(&body);
    const char *name = cursor_string(&body);
    if (body.overrun)
        return -EBADMSG;
    if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        return 0;
    mapping.module = spaces_module(&replay->spaces, name, (struct build_id){0});
    TRY(map_in_kernel(replay, mapping));
    struct module_names *known = names_of_module(&replay->names, mapping.module);
    if (!known)
        return -ENOMEM;
    known->is_one_function = true;
    return 0;
}

/* Huge-page helpers put a copy of a program's code in its place. No record tells of unmapping, so
 * over a library the memory may as well be new code. Our recorder has looked, and said which. */
static int is_moved_code(struct replay *replay, const struct mapping_record *decoded)
{
    const struct mapping *covered =
        space_find(spaces_of(&replay->spaces, decoded->pid), decoded->mapping.start);
    if (replay->recording.is_ours || replay->names.options->find_opened || !covered ||
        decoded->mapping.end > covered->end ||
        replay->names.modules.items[covered->module->number].jit_pid)
        return false;
    TRY(names_open_module(&replay->names, covered->module));
    return covered->module->object && object_is_program(covered->module->object);
}

static int play_user_mapping(struct replay *replay, struct mapping_record *decoded)
{
    TRY(generated_see_file(&replay->names, decoded->pid, decoded->path));
    bool is_object =
        decoded->id.size && build_id_fingerprint(&decoded->id) != LOST_FILE_FINGERPRINT;
    bool is_generated = decoded->is_code && !is_object && jit_may_fill(decoded->path);
    if (is_generated) {
        int is_moved = is_moved_code(replay, decoded);
        if (is_moved)
            return MIN(is_moved, 0);
        decoded->mapping.offset = decoded->mapping.start;
    }
    struct module *module =
        is_generated ? generated_module(&replay->names, decoded->pid)
        : decoded->identity.inode
            ? spaces_module_of_inode(&replay->spaces, decoded->path, decoded->identity)
            : spaces_module(&replay->spaces, decoded->path, decoded->id);
    struct module_names *known = module ? names_of_module(&replay->names, module) : NULL;
    if (!known)
        return -ENOMEM;
    if (decoded->is_code && !is_generated) {
        known->has_code = true;
        known->code_offset = decoded->mapping.offset;
    }
    decoded->mapping.module = module;
    return spaces_map(&replay->spaces, decoded->pid, decoded->mapping);
}

int replay_mapping(struct replay *replay, const struct perfdata_record *record)
{
    if (record->type == PERF_RECORD_KSYMBOL)
        return play_kernel_symbol(replay, record->body);
    struct mapping_record decoded;
    if (!decode(record, &decoded))
        return -EBADMSG;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return 0;
    return mode == PERF_RECORD_MISC_KERNEL || decoded.pid == KERNEL_PID
               ? play_kernel_mapping(replay, &decoded)
               : play_user_mapping(replay, &decoded);
}
