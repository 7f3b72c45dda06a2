#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* Arrays of every type have this layout. memcpy keeps the access within the aliasing rules. */
typedef ARRAY(char) any_array;

bool array_grow(void *array, size_t wanted, size_t item_size)
{
    any_array grown;
    memcpy(&grown, array, sizeof grown);
    grown.capacity = MAX(wanted, MAX(grown.capacity * 2, 4));
    grown.items = reallocarray(grown.items, grown.capacity, item_size);
    if (!grown.items)
        return false;
    memcpy(array, &grown, sizeof grown);
    return true;
}

void array_free(void *array)
{
    any_array old;
    memcpy(&old, array, sizeof old);
    free(old.items);
    memset(array, 0, sizeof old);
}
