/* What base/ and the compiler call, without libc's vector code, thread pointer or heap: the break
 * is the program's. The linker sends each NAME here as __wrap_NAME. */
#include "base/array.h"
#include "translator/runtime/system.h"

/* Allocating and freeing need the lock. A small allocation has a power of two bytes, and is kept
 * for reuse when it is freed. Each large one is a mapping of its own, of which there can be only
 * few. */
struct allocation {
    _Alignas(16) size_t size;
    struct allocation *next_free;
};

enum {
    SMALL_BITS = 16,
    POOL_BYTES = 1 << 20,
};

static struct allocation first_pool[2048], *pool = first_pool, *pool_end = first_pool + 2048;
static struct allocation *free_lists[SMALL_BITS + 1]; /* by the logarithm of the size */

REPLACE(void *, memmove, void *to, const void *from, size_t size)
{
    if (to <= from)
        return memcpy(to, from, size);
    for (; size >= 8; size -= 8)
        __builtin_memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
    while (size--)
        ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

/* Reads no further than the first difference. */
REPLACE(int, memcmp, const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

REPLACE(int, bcmp, const void *a, const void *b, size_t size)
{
    return __wrap_memcmp(a, b, size);
}

REPLACE(size_t, strlen, const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

static struct allocation *take_small(unsigned bits)
{
    struct allocation *freed = free_lists[bits];
    if (freed) {
        free_lists[bits] = freed->next_free;
        memset(freed + 1, 0, freed->size);
        return freed;
    }
    ptrdiff_t units = 1 + (1U << bits) / sizeof *pool;
    if (pool_end - pool < units) {
        pool = reserve(POOL_BYTES);
        pool_end = pool + POOL_BYTES / sizeof *pool;
    }
    pool->size = 1U << bits;
    return EXCHANGE(pool, pool + units);
}

REPLACE(void *, calloc, size_t count, size_t item_size)
{
    size_t size = MAX(count * item_size, sizeof *pool);
    if (size <= 1 << SMALL_BITS)
        return take_small(64 - __builtin_clzll(size - 1)) + 1;
    struct allocation *large = reserve(sizeof *large + size);
    large->size = size;
    return large + 1;
}

REPLACE(void, free, struct allocation *items)
{
    if (!items)
        return;
    struct allocation *freed = items - 1;
    if (freed->size > 1 << SMALL_BITS)
        release(freed, sizeof *freed + freed->size);
    else
        freed->next_free = EXCHANGE(free_lists[__builtin_ctzll(freed->size)], freed);
}

REPLACE(void *, reallocarray, struct allocation *items, size_t count, size_t item_size)
{
    void *grown = __wrap_calloc(count, item_size);
    if (items)
        memcpy(grown, items, MIN(items[-1].size, count * item_size));
    __wrap_free(items);
    return grown;
}
