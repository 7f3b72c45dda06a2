#include "profile/spaces.h"

#include "base/scope.h"

#include <string.h>

struct module *spaces_module(struct spaces *spaces, const char *path, const void *build_id,
                             size_t build_id_size)
{
    struct module wanted = {.build_id_size = MIN(build_id_size, LONGEST_MODULE_ID)};
    if (build_id_size)
        memcpy(wanted.build_id, build_id, wanted.build_id_size);

    size_t length = strlen(path) + 1;
    AUTO_FREE char *key = malloc(length + wanted.build_id_size);
    AUTO_FREE struct module *module = malloc(sizeof *module);
    if (!key || !module || !ARRAY_RESERVE(&spaces->modules, spaces->modules.count + 1))
        return NULL;
    memcpy(mempcpy(key, path, length), wanted.build_id, wanted.build_id_size);
    ssize_t number = intern_bytes(&spaces->module_keys, key, length + wanted.build_id_size);
    if (number < 0)
        return NULL;
    if ((size_t)number == spaces->modules.count) {
        wanted.path = spaces->module_keys.by_number.items[number].bytes;
        wanted.number = number;
        *module = wanted;
        spaces->modules.items[spaces->modules.count++] = TAKE(module);
    }
    return spaces->modules.items[number];
}

static struct space **existing_slot(const struct spaces *spaces, int32_t pid)
{
    const uint64_t *number = map_find(&spaces->numbers, (uint32_t)pid);
    return number ? &spaces->by_number.items[*number] : NULL;
}

static struct space **slot_for(struct spaces *spaces, int32_t pid)
{
    struct space **slot = existing_slot(spaces, pid);
    if (slot)
        return slot;
    if (!ARRAY_PUSH(&spaces->by_number, NULL) ||
        !map_put(&spaces->numbers, (uint32_t)pid, spaces->by_number.count - 1))
        return NULL;
    return ARRAY_LAST(&spaces->by_number);
}

static void release(struct space **slot)
{
    struct space *space = TAKE(*slot);
    if (!space || --space->users)
        return;
    array_free(&space->mappings);
    map_free(&space->cache);
    free(space);
}

static struct space *unshared(struct space **slot)
{
    const struct space *shared = *slot;
    if (shared && shared->users == 1)
        return *slot;
    AUTO_FREE struct space *own = calloc(1, sizeof *own);
    size_t count = shared ? shared->mappings.count : 0;
    if (!own || !ARRAY_RESERVE(&own->mappings, count))
        return NULL;
    for (size_t i = 0; i < count; i++)
        own->mappings.items[own->mappings.count++] = shared->mappings.items[i];
    own->users = 1;
    release(slot);
    return *slot = TAKE(own);
}

/* The place of the first mapping that ends after the address. */
static size_t first_after(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->mappings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int spaces_map(struct spaces *spaces, int32_t pid, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return 0;
    struct space **slot = slot_for(spaces, pid);
    struct space *space = slot ? unshared(slot) : NULL;
    if (!space || !ARRAY_RESERVE(&space->mappings, space->mappings.count + 2))
        return -ENOMEM;

    struct mapping *all = space->mappings.items, pieces[3];
    size_t first = first_after(space, mapping.start), last = first, count = 0;
    while (last < space->mappings.count && all[last].start < mapping.end)
        last++;
    if (last > first && all[first].start < mapping.start) {
        pieces[count] = all[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (last > first && all[last - 1].end > mapping.end) {
        pieces[count] = all[last - 1];
        pieces[count].offset = mapping_file_offset(&all[last - 1], mapping.end);
        pieces[count++].start = mapping.end;
    }
    if (last > first)
        map_free(&space->cache);
    memmove(all + first + count, all + last, (space->mappings.count - last) * sizeof *all);
    memcpy(all + first, pieces, count * sizeof *all);
    space->mappings.count += count - (last - first);
    return 0;
}

int spaces_fork(struct spaces *spaces, int32_t parent, int32_t child)
{
    if (parent == child)
        return 0;
    struct space *inherited = spaces_of(spaces, parent), **slot = slot_for(spaces, child);
    if (!slot)
        return -ENOMEM;
    if (inherited)
        inherited->users++;
    release(slot);
    *slot = inherited;
    return 0;
}

void spaces_clear(struct spaces *spaces, int32_t pid)
{
    struct space **slot = existing_slot(spaces, pid);
    if (slot)
        release(slot);
}

struct space *spaces_of(const struct spaces *spaces, int32_t pid)
{
    struct space **slot = existing_slot(spaces, pid);
    return slot ? *slot : NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    if (!space)
        return NULL;
    size_t place = first_after(space, address);
    if (place == space->mappings.count || space->mappings.items[place].start > address)
        return NULL;
    return &space->mappings.items[place];
}

void spaces_free(struct spaces *spaces)
{
    ARRAY_EACH (slot, &spaces->by_number)
        release(slot);
    ARRAY_EACH (module, &spaces->modules)
        free(*module);
    array_free(&spaces->by_number);
    array_free(&spaces->modules);
    intern_free(&spaces->module_keys);
    map_free(&spaces->numbers);
}
