/* Arrays that are sorted by address: their items begin with a `struct span`. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct span {
    uint64_t address, size;
};

static inline bool span_holds(const struct span *span, uint64_t address)
{
    return address >= span->address && address - span->address < span->size;
}

static inline int span_order(const void *first, const void *second)
{
    const struct span *a = first, *b = second;
    return a->address != b->address ? ORDER_OF(a->address, b->address) : ORDER_OF(a->size, b->size);
}

/* The last item that starts at or before `address`, if it holds it; else NULL. */
static inline void *spans_search(void *items, size_t count, size_t item_size, uint64_t address)
{
    if (!count)
        return NULL;
    char *first = items;
    while (count > 1) {
        size_t half = count / 2;
        char *middle = first + half * item_size;
        first = ((const struct span *)middle)->address <= address ? middle : first;
        count -= half;
    }
    return span_holds((const struct span *)first, address) ? first : NULL;
}

#define SPANS_FIND(array, address)                                                                 \
    ((__typeof__((array)->items))spans_search((array)->items, (array)->count,                      \
                                              sizeof *(array)->items, address))
