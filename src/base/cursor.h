/* The bounds-checked reader for all binary input. A read past the end gives zero or NULL and sets
 * `overrun`, which stays set, so a parser checks once, after its last read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool swapped; /* the data has the other byte order */
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

/* Steps over `count` items of `size` bytes, and returns the first. */
static inline const void *cursor_items(struct cursor *cursor, uint64_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > cursor_left(cursor)) {
        cursor->overrun = true;
        cursor->at = cursor->end;
        return NULL;
    }
    const void *first = cursor->at;
    if (total)
        cursor->at += total;
    return first;
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    return cursor_items(cursor, size, 1);
}

/* Steps over `size` bytes, and returns a cursor over just those. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0);
    part.swapped = cursor->swapped;
    part.overrun = cursor->overrun;
    return part;
}

#define DEFINE_CURSOR_READ(bits, swap)                                                             \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        const void *bytes = cursor_bytes(cursor, sizeof value);                                    \
        if (bytes)                                                                                 \
            memcpy(&value, bytes, sizeof value);                                                   \
        return cursor->swapped ? swap(value) : value;                                              \
    }

/* cursor_u8, cursor_u16, cursor_u32 and cursor_u64 */
DEFINE_CURSOR_READ(8, (uint8_t))
DEFINE_CURSOR_READ(16, __builtin_bswap16)
DEFINE_CURSOR_READ(32, __builtin_bswap32)
DEFINE_CURSOR_READ(64, __builtin_bswap64)

/* Steps over a string and its NUL. Gives "" if it has no end. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    const char *text = cursor_bytes(cursor, left ? strnlen((const char *)cursor->at, left) + 1 : 1);
    return text ? text : "";
}
