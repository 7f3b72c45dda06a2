/* The growable array. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define LENGTH_OF(fixed_array) (sizeof(fixed_array) / sizeof *(fixed_array))

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

bool array_grow(void *array, size_t wanted, size_t item_size);
/* Frees any ARRAY's items and leaves it empty. Suits AUTO. */
void array_free(void *array);

/* Makes room for `wanted` items in all. False if memory ran out; the array is then unchanged. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    ((wanted) <= (array)->capacity ||                                                              \
     array_grow(array, wanted, sizeof(__typeof__(*(array)->items))))

/* Appends the value. False if memory ran out. */
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array)->count + 1) && (array)->items &&                                 \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* Points to the item at `index`, after appending zeroed items up to it. NULL if memory ran out. */
#define ARRAY_GROW_TO(array, index)                                                                \
    ({                                                                                             \
        while ((array)->count <= (index) && ARRAY_PUSH(array, (__typeof__(*(array)->items)){0}))   \
            continue;                                                                              \
        (array)->count > (index) ? &(array)->items[index] : NULL;                                  \
    })

#define ARRAY_LAST(array) (&(array)->items[(array)->count - 1])

/* Declares `item` and points it at each element in turn. The array must not grow meanwhile. */
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array)->items) *(item) = (array)->items;                                     \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count                                                                                \
         ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)     \
         : (void)0)

/* Binary search: the first `index` below `count` at which `is_before` is false, or else `count`. */
#define PARTITION_POINT(index, count, is_before)                                                   \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = (low_ + high_) / 2;                                                     \
            if (is_before)                                                                         \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

/* -1, 0 or 1, for comparison functions. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
