/* What base/ and the compiler call, without libc's vector code, thread pointer or heap: the break
 * is the program's. The linker sends each NAME here as __wrap_NAME. */
#include "base/array.h"
#include "translator/runtime/system.h"

/* Only arrays and maps allocate, under the lock, and they double. So the first small allocations
 * are never freed, and each other is a mapping of its own. */
struct allocation {
    _Alignas(16) size_t size;
};

static struct allocation pool[2048];
static size_t pool_used;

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

REPLACE(void *, calloc, size_t count, size_t item_size)
{
    size_t size = sizeof(struct allocation) + count * item_size;
    size_t units = round_up(size, sizeof *pool) / sizeof *pool;
    bool is_pooled = units <= LENGTH_OF(pool) - pool_used;
    struct allocation *allocation = is_pooled ? pool + pool_used : reserve(size);
    pool_used += is_pooled ? units : 0;
    allocation->size = size;
    return allocation + 1;
}

REPLACE(void, free, struct allocation *items)
{
    if (items && (uintptr_t)items - (uintptr_t)pool > sizeof pool)
        release(items - 1, items[-1].size);
}

REPLACE(void *, reallocarray, struct allocation *items, size_t count, size_t item_size)
{
    void *grown = __wrap_calloc(count, item_size);
    if (items)
        memcpy(grown, items, items[-1].size - sizeof *items);
    __wrap_free(items);
    return grown;
}
