#include "render/format/printable.h"

#include "base/scope.h"
#include "base/text.h"

char *printable_copy(const char *name)
{
    AUTO_FREE char *copy = NULL;
    size_t size;
    FILE *out = open_memstream(&copy, &size);
    if (!out)
        return NULL;
    text_write_printable(out, name);
    return fclose(out) ? NULL : TAKE(copy);
}
