#include "record/embedded_names.h"

#include "base/scope.h"
#include "os/file/trust.h"

/* Listing the kernel's symbols costs more than all the rest of a short recording. It is put off
 * until the kernel matters, or the recording is long enough to hide it. */
enum {
    KERNEL_CHAINS_WORTH_NAMING = 100,
    CHAINS_WORTH_NAMING = 5000
};

/* A reader will not find a file that only a container has, so its lines are carried too. */
struct hidden_file {
    bool is_hidden;
    struct map addresses;
};

static bool keep_source(struct embedded_names *names, struct object *object, uint64_t address)
{
    uint64_t *entry = map_upsert(&names->foreign_files, (uintptr_t)object);
    if (!entry)
        return false;
    struct hidden_file *file = (struct hidden_file *)(uintptr_t)*entry;
    struct stat ours;
    if (!file && (file = calloc(1, sizeof *file)))
        file->is_hidden =
            *object_path(object) == '/' &&
            (stat(object_path(object), &ours) || !is_same_file(&ours, object_file_status(object)));
    *entry = (uintptr_t)file;
    return file && (!file->is_hidden || map_upsert(&file->addresses, address));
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
    /* A parent and its child share the cache, but each may generate code of its own. */
    if (!object)
        return jits_keep(&names->processes->jits, pid, address);
    uint64_t linked;
    if (mapping_linked_address(mapping, address, &linked)) {
        object_keep_function(object, linked);
        if (roots_is_foreign(&names->processes->roots, pid) && !keep_source(names, object, linked))
            return false;
    }
    return map_upsert(&space->cache, address) && map_upsert(&names->changed, (uintptr_t)object);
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

static int export_addresses(struct output *output, struct object *object, struct map *addresses)
{
    if (object)
        MAP_EACH (entry, addresses)
            object_keep_function(object, entry->key);
    map_free(addresses);
    return object ? output_names(output, object) : 0;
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

static int export_source(struct output *output, struct object *object, struct hidden_file *file)
{
    AUTO_FREE void *bytes = NULL;
    size_t size = 0;
    if (file && file->addresses.count && object_is_intact(object))
        TRY(object_export_source(object, &file->addresses, &bytes, &size, output->error));
    return output_extension(output, PERFDATA_EXTENSION_NAMES, bytes, size);
}

int embedded_names_export(struct embedded_names *names, bool is_last)
{
    struct output *output = names->processes->output;
    MAP_EACH (entry, &names->changed) {
        struct object *object = (struct object *)(uintptr_t)entry->key;
        if (object_is_intact(object))
            TRY(output_names(output, object));
    }
    map_free(&names->changed);
    TRY(jits_export(&names->processes->jits, is_last));
    MAP_EACH (entry, &names->foreign_files)
        if (is_last)
            TRY(export_source(output, (void *)(uintptr_t)entry->key,
                              (void *)(uintptr_t)entry->value));
    return export_kernel(names);
}

void embedded_names_free(struct embedded_names *names)
{
    MAP_EACH (entry, &names->foreign_files) {
        AUTO_FREE struct hidden_file *file = (void *)(uintptr_t)entry->value;
        if (file)
            map_free(&file->addresses);
    }
    map_free(&names->foreign_files);
    map_free(&names->kernel_addresses);
    map_free(&names->changed);
    object_close(names->kernel);
}
