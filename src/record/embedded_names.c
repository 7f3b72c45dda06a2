#include "record/embedded_names.h"

#include "base/scope.h"
#include "os/perf/access.h"

/* Listing the kernel's symbols costs more than all the rest of a short recording. It is put off
 * until the kernel matters, or the recording is long enough to hide it. */
enum {
    KERNEL_CHAINS_WORTH_NAMING = 100,
    CHAINS_WORTH_NAMING = 5000
};

struct generated_code {
    uid_t owner;
    struct map addresses;
};

static bool keep_generated(struct embedded_names *names, pid_t pid, uint64_t address)
{
    uint64_t *entry = map_upsert(&names->generated_code, pid);
    if (!entry)
        return false;
    struct generated_code *code = (struct generated_code *)(uintptr_t)*entry;
    if (!code && (code = calloc(1, sizeof *code)))
        code->owner = access_owner_of(pid);
    *entry = (uintptr_t)code;
    return code && map_upsert(&code->addresses, address);
}

static bool keep_user_address(struct embedded_names *names, pid_t pid, struct space *space,
                              uint64_t address)
{
    if (!space || map_find(&space->cache, address))
        return true;
    const struct mapping *mapping = space_find(space, address);
    if (!mapping)
        return true;
    struct object *object = mapping->module->object;
    uint64_t linked;
    if (object && object_offset_to_address(object, mapping_file_offset(mapping, address), &linked))
        object_keep_function(object, linked);
    return map_upsert(&space->cache, address) &&
           (object ? !!map_upsert(&names->changed, (uintptr_t)object)
                   : keep_generated(names, pid, address));
}

int embedded_names_keep(struct embedded_names *names, pid_t pid, const uint64_t *chain,
                        size_t length)
{
    struct space *space = spaces_of(&names->processes->spaces, pid);
    bool is_in_kernel = false, is_first = true;
    names->chains++;
    for (const uint64_t *entry = chain; entry < chain + length; entry++) {
        if (*entry >= (uint64_t)PERF_CONTEXT_MAX) {
            is_in_kernel = *entry == (uint64_t)PERF_CONTEXT_KERNEL;
            names->kernel_chains += is_in_kernel;
            is_first = true;
            continue;
        }
        uint64_t address = *entry - !EXCHANGE(is_first, false);
        if (is_in_kernel ? !map_upsert(&names->kernel_addresses, address)
                         : !keep_user_address(names, pid, space, address))
            return FAIL_MEMORY(names->processes->output->error);
    }
    return 0;
}

static int export_object(struct output *output, struct object *object)
{
    AUTO_FREE void *bytes = NULL;
    size_t size = 0;
    TRY(object_export(object, &bytes, &size, output->error));
    return output_extension(output, PERFDATA_EXTENSION_NAMES, bytes, size);
}

static int export_addresses(struct output *output, struct object *object, struct map *addresses)
{
    if (object)
        MAP_EACH (entry, addresses)
            object_keep_function(object, entry->key);
    map_free(addresses);
    return object ? export_object(output, object) : 0;
}

static int export_kernel(struct embedded_names *names)
{
    if (!names->kernel_addresses.count ||
        (names->kernel_chains < KERNEL_CHAINS_WORTH_NAMING && names->chains < CHAINS_WORTH_NAMING))
        return 0;
    if (!EXCHANGE(names->has_tried_kernel, true))
        object_open_kernel(&names->kernel, NULL, NULL);
    return export_addresses(names->processes->output, names->kernel, &names->kernel_addresses);
}

static int export_generated(struct output *output, pid_t pid, struct generated_code *code)
{
    struct object *map = NULL;
    object_open_jit(&map, pid, code->owner, NULL, NULL);
    int result = export_addresses(output, map, &code->addresses);
    if (result >= 0 && map && object_met_reused_code(map))
        result = output_extension(output, PERFDATA_EXTENSION_NOTE, REUSED_CODE_NOTE,
                                  sizeof REUSED_CODE_NOTE);
    object_close(map);
    return result;
}

int embedded_names_export(struct embedded_names *names, bool is_last)
{
    struct output *output = names->processes->output;
    MAP_EACH (entry, &names->changed) {
        struct object *object = (struct object *)(uintptr_t)entry->key;
        if (object_is_intact(object))
            TRY(export_object(output, object));
    }
    map_free(&names->changed);
    MAP_EACH (entry, &names->generated_code)
        if (is_last && entry->value)
            TRY(export_generated(output, (pid_t)entry->key, (void *)(uintptr_t)entry->value));
    return export_kernel(names);
}

void embedded_names_free(struct embedded_names *names)
{
    MAP_EACH (entry, &names->generated_code) {
        AUTO_FREE struct generated_code *code = (void *)(uintptr_t)entry->value;
        if (code)
            map_free(&code->addresses);
    }
    map_free(&names->generated_code);
    map_free(&names->kernel_addresses);
    map_free(&names->changed);
    object_close(names->kernel);
}
