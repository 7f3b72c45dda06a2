#include "base/sized.h"

#include <string.h>
#include <sys/param.h>

int sized_copy(void *copy, size_t size, const void *given, const char *type, tly_error *error)
{
    memset(copy, 0, size);
    if (!given)
        return 0;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return FAIL(error, EINVAL, "set the options' size to sizeof(%s)", type);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return FAIL(error, E2BIG, "the options need a newer libtallyho than " TLY_VERSION);
    memcpy(copy, given, MIN(given_size, size));
    return 0;
}
