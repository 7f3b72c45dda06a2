#include "base/map.h"

#include <stdlib.h>

static struct map_entry *entry_for(const struct map *map, uint64_t key)
{
    if (!key)
        return &map->entries[map->capacity];
    size_t i = map_home(map, key);
    while (map->entries[i].key && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static bool grow(struct map *map)
{
    struct map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 16;
    grown.entries = calloc(grown.capacity + 1, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    MAP_EACH (entry, map)
        *entry_for(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t *map_upsert(struct map *map, uint64_t key)
{
    uint64_t *value = map_find(map, key);
    if (value)
        return value;
    if ((map->count + 1) * 3 > map->capacity * 2 && !grow(map))
        return NULL;
    struct map_entry *entry = entry_for(map, key);
    *entry = (struct map_entry){.key = key};
    map->has_zero |= !key;
    map->count++;
    return &entry->value;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    uint64_t *stored = map_upsert(map, key);
    if (stored)
        *stored = value;
    return stored;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return;
    }
    /* Later entries of the same run move back, so that no search meets a gap too early. */
    size_t mask = map->capacity - 1, gap = entry_for(map, key) - map->entries;
    for (size_t i = (gap + 1) & mask; map->entries[i].key; i = (i + 1) & mask) {
        if (((i - map_home(map, map->entries[i].key)) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].key = 0;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
    if (!map->entries)
        return NULL;
    for (size_t i = previous ? previous - map->entries + 1 : 0; i <= map->capacity; i++)
        if (i == map->capacity ? map->has_zero : map->entries[i].key != 0)
            return &map->entries[i];
    return NULL;
}
