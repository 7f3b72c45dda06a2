#include "profile/accesses.h"

#include "object/object.h"
#include "profile/replay.h"

#include <string.h>

/* A level's key is its number as the kernel has it today, with these flags. */
enum {
    LEVEL_MASK = 0xf,
    LEVEL_UNCACHED = 8, /* only recent headers name these two numbers */
    LEVEL_IO = 10,
    IS_REMOTE = 1 << 4,
    IS_HIT = 1 << 5,
    IS_MISS = 1 << 6,
    IS_LOAD = 1 << 7,
    IS_STORE = 1 << 8,
    IS_MODIFIED = 1 << 9 /* in another core's cache, which is the mark of a shared line */
};

/* Older drivers give a set of bits, and no number. */
static unsigned level_of_bits(uint64_t bits)
{
    static const struct {
        unsigned bits, level;
    } levels[] = {
        {PERF_MEM_LVL_UNC, LEVEL_UNCACHED},
        {PERF_MEM_LVL_IO, LEVEL_IO},
        {PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVLNUM_RAM},
        {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, PERF_MEM_LVLNUM_RAM | IS_REMOTE},
        {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, PERF_MEM_LVLNUM_ANY_CACHE | IS_REMOTE},
        {PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3},
        {PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2},
        {PERF_MEM_LVL_LFB, PERF_MEM_LVLNUM_LFB},
        {PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1},
    };
    for (size_t i = 0; i < LENGTH_OF(levels); i++)
        if (bits & levels[i].bits)
            return levels[i].level;
    return 0;
}

uint64_t memory_level_key(uint64_t data_source)
{
    uint64_t bits = data_source >> PERF_MEM_LVL_SHIFT, operation = data_source >> PERF_MEM_OP_SHIFT;
    unsigned level = data_source >> PERF_MEM_LVLNUM_SHIFT & LEVEL_MASK;
    if (!level || level == PERF_MEM_LVLNUM_NA)
        level = level_of_bits(bits);
    return level | (data_source >> PERF_MEM_REMOTE_SHIFT & 1 ? IS_REMOTE : 0) |
           (bits & PERF_MEM_LVL_HIT ? IS_HIT : 0) | (bits & PERF_MEM_LVL_MISS ? IS_MISS : 0) |
           (operation & PERF_MEM_OP_LOAD ? IS_LOAD : 0) |
           (operation & PERF_MEM_OP_STORE ? IS_STORE : 0) |
           (data_source >> PERF_MEM_SNOOP_SHIFT & PERF_MEM_SNOOP_HITM ? IS_MODIFIED : 0);
}

struct short_text memory_level_name(uint64_t key)
{
    static const char *const levels[LEVEL_MASK + 1] = {
        "unknown",  "L1",  "L2",  "L3",    "L4",  "L2 MHB", "MSC", "L0",
        "uncached", "CXL", "I/O", "cache", "LFB", "RAM",    "PMEM"};
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%s%s%s%s",
             key & IS_LOAD ? "load, " : (key & IS_STORE ? "store, " : ""),
             key & IS_REMOTE ? "remote " : "", levels[key & LEVEL_MASK],
             key & IS_MODIFIED ? " modified"
                               : (key & IS_MISS ? " miss" : (key & IS_HIT ? " hit" : "")));
    return name;
}

struct variable_place {
    const char *name, *path; /* NULL if it is in no variable */
    uint64_t into;
};

/* A file's variables lie after its code, at the same distance as when it was linked. Those that
 * begin as zeros are in memory that has no file. */
static int find_variable(struct replay *replay, const struct sample *fields,
                         struct variable_place *found)
{
    enum {
        MOST_MAPPINGS_AFTER_CODE = 8
    };
    const struct space *space = spaces_of(&replay->spaces, fields->origin.pid);
    const struct mapping *code = space_find_before(space, fields->address);
    for (int i = 0; code && i <= MOST_MAPPINGS_AFTER_CODE;
         i++, code = code->start ? space_find_before(space, code->start - 1) : NULL) {
        const struct module_names *known = names_of_module(&replay->names, code->module);
        if (!known)
            return -ENOMEM;
        if (!known->has_code || known->code_offset != code->offset)
            continue;
        TRY(names_open_module(&replay->names, code->module));
        struct object *object = code->module->object;
        uint64_t linked;
        if (object && object_elf(object) &&
            object_data_address(object, code->offset, fields->address - code->start, &linked)) {
            found->path = code->module->path;
            found->name = object_find_variable(object, linked, &found->into);
        }
        break;
    }
    return 0;
}

static const char *mapping_of_data(struct replay *replay, const struct sample *fields)
{
    const struct space *space = spaces_of(&replay->spaces, fields->origin.pid);
    const struct mapping *mapping = space_find(space, fields->address);
    const char *unmapped = (int64_t)fields->address < 0 ? "[kernel data]" : UNKNOWN_NAME;
    return mapping ? mapping->module->path : unmapped;
}

size_t data_row(const struct profile_event *event, const uint64_t key[2])
{
    return intern_find(&event->memory_data.keys, key, 2 * sizeof *key);
}

/* Returns its place in `memory_data`. */
static ssize_t add_data(struct replay *replay, struct profile_event *event,
                        const struct sample *fields, struct profile_bucket bucket, uint64_t *into)
{
    struct profile *profile = replay->names.profile;
    struct variable_place variable = {0};
    TRY(find_variable(replay, fields, &variable));
    ssize_t object =
        profile_add_object(profile, variable.path ?: mapping_of_data(replay, fields), "");
    ssize_t name =
        variable.name ? intern_bytes(&profile->strings, variable.name, strlen(variable.name)) : 0;
    TRY(MIN(object, name));
    *into = variable.into;
    bucket.key[0] = object;
    bucket.key[1] = variable.name ? name + 1 : 0;
    TRY(profile_add_bucket(&event->memory_data, bucket));
    return (ssize_t)data_row(event, bucket.key);
}

const char *data_variable(const struct profile *profile, const struct profile_event *event,
                          size_t row)
{
    uint64_t name = event->memory_data.rows.items[row].key[1];
    return name ? profile->strings.by_number.items[name - 1].bytes : NULL;
}

const char *data_mapping(const struct profile *profile, const struct profile_event *event,
                         size_t row)
{
    return profile->objects.items[event->memory_data.rows.items[row].key[0]].path;
}

static int add_store(struct profile_event *event, struct profile_store store)
{
    ssize_t number = INTERN_ITEM(&event->store_keys, &store, offsetof(struct profile_store, into),
                                 &event->stores, store);
    TRY(number);
    event->stores.items[number].samples++;
    return 0;
}

int add_memory_access(struct replay *replay, struct profile_event *event,
                      const struct resolved_sample *sample, uint32_t function)
{
    const struct sample *fields = sample->fields;
    uint64_t level = memory_level_key(fields->data_source);
    /* perf asks for these fields with every DWARF recording, whether the event has them or not. */
    if (!level && !fields->address)
        return 0;
    struct profile_bucket bucket = {{level}, {1, sample->period}, fields->weight};
    TRY(profile_add_bucket(&event->memory_levels, bucket));
    bucket.key[0] = function;
    TRY(profile_add_bucket(&event->memory_code, bucket));
    if (!fields->address)
        return 0;
    uint64_t into;
    ssize_t data = add_data(replay, event, fields, bucket, &into);
    TRY(data);
    if (level & IS_STORE)
        TRY(add_store(event, (struct profile_store){fields->address, fields->origin.pid,
                                                    fields->origin.tid, function, data, into}));
    bucket.key[0] = fields->address - fields->address % CACHE_LINE_SIZE;
    bucket.key[1] = data;
    return profile_add_bucket(&event->data_addresses, bucket);
}

/* A branch does not say which mode it was in. */
static ssize_t instruction_of(struct replay *replay, struct space *space, uint64_t address)
{
    ssize_t location = (int64_t)address < 0 ? names_locate_kernel(&replay->names, address)
                                            : names_locate(&replay->names, space, address);
    TRY(location);
    return replay->names.locations.items[location].instruction;
}

int add_branches(struct replay *replay, struct profile_event *event,
                 const struct resolved_sample *sample)
{
    struct space *space = spaces_of(&replay->spaces, sample->fields->origin.pid);
    struct cursor branches = sample->fields->branches;
    /* The first of the bit-fields, which big-endian machines lay out from the top. */
    unsigned mispredicted_bit = branches.swapped == (BYTE_ORDER == LITTLE_ENDIAN) ? 63 : 0;
    while (cursor_left(&branches)) {
        uint64_t from = cursor_u64(&branches), to = cursor_u64(&branches);
        uint64_t flags = cursor_u64(&branches);
        if (!from && !to)
            continue;
        ssize_t source = instruction_of(replay, space, from),
                target = instruction_of(replay, space, to);
        if (source < 0 || target < 0)
            return -ENOMEM;
        struct profile_bucket bucket = {{source, target}, {1, 1}, flags >> mispredicted_bit & 1};
        TRY(profile_add_bucket(&event->branches, bucket));
    }
    return 0;
}
