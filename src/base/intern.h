/* Keeps one copy of each string or run of bytes, and numbers them from 0 as they arrive.
 * A zeroed table is empty. Copies never move, are 8-byte aligned and are followed by a NUL. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"

#include <stdarg.h>
#include <sys/types.h>

struct interned {
    const void *bytes;
    size_t size;
};

struct intern {
    ARRAY(struct interned) by_number;
    struct map by_hash;
    ARRAY(char *) blocks;
    char *unused;
    size_t unused_size;
};

/* The number of these bytes, which are added if they are new; or -ENOMEM. */
ssize_t intern_bytes(struct intern *table, const void *bytes, size_t size);
/* Their number, or -ENOENT. */
ssize_t intern_find(const struct intern *table, const void *bytes, size_t size);
/* These give the table's copy, or NULL if memory ran out. */
const void *intern_keep(struct intern *table, const void *bytes, size_t size);
const char *intern_string(struct intern *table, const char *text);
PRINTF_LIKE(2) const char *intern_format(struct intern *table, const char *format, ...);
/* A copy that gets no number and is never found again, which saves hashing it. */
const void *intern_copy(struct intern *table, const void *bytes, size_t size);
void intern_free(struct intern *table);

/* The number of the key, or -ENOMEM. If the key is new, the value is appended to `array`, which has
 * an item for each of the table's keys. */
#define INTERN_ITEM(table, key, size, array, ...)                                                  \
    ({                                                                                             \
        ssize_t number_ =                                                                          \
            ARRAY_RESERVE(array, (array)->count + 1) ? intern_bytes(table, key, size) : -ENOMEM;   \
        if (number_ == (ssize_t)(array)->count)                                                    \
            (array)->items[(array)->count++] = (__VA_ARGS__);                                      \
        number_;                                                                                   \
    })
