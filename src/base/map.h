/* The hash map, from any 64-bit key to a 64-bit value, which is often an index into an ARRAY.
 * A zeroed one is empty. For longer keys, see base/intern.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key, value;
};

struct map {
    struct map_entry *entries; /* key 0 marks a free entry, so that key has one more, at the end */
    size_t count, capacity;
    bool has_zero;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) & (map->capacity - 1);
}

/* The key's value, or NULL. The pointer holds until the map is next changed. */
static inline uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!key || !map->entries)
        return map->entries && map->has_zero ? &map->entries[map->capacity].value : NULL;
    for (size_t i = map_home(map, key);; i = (i + 1) & (map->capacity - 1)) {
        if (map->entries[i].key == key)
            return &map->entries[i].value;
        if (!map->entries[i].key)
            return NULL;
    }
}

/* The key's value, added as 0 if it is new. NULL if memory ran out. */
uint64_t *map_upsert(struct map *map, uint64_t key);
/* False if memory ran out. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

/* For a map from keys to the items of an ARRAY, as their index plus one. Points to the key's item.
 * If the key is new, the value is appended as its item. NULL if memory ran out. */
#define MAP_ITEM(map, key, array, ...)                                                             \
    ({                                                                                             \
        uint64_t *number_ = map_upsert(map, key);                                                  \
        if (number_ && !*number_ && ARRAY_PUSH(array, __VA_ARGS__))                                \
            *number_ = (array)->count;                                                             \
        number_ &&*number_ ? &(array)->items[*number_ - 1] : NULL;                                 \
    })

struct map_entry *map_next(const struct map *map, struct map_entry *previous);
/* Visits the entries in no particular order. Keys must not be added or removed meanwhile. */
#define MAP_EACH(entry, map)                                                                       \
    for (struct map_entry * (entry) = map_next(map, NULL); entry; (entry) = map_next(map, entry))
