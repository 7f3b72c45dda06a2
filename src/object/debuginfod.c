/* libdebuginfod brings libcurl and thirty more libraries, so it is loaded only when asked for. */
#include "object/internal.h"

#include <dlfcn.h>

char *debuginfod_fetch(const char *kind, const struct build_id *id)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return NULL;
    char finder[32];
    snprintf(finder, sizeof finder, "debuginfod_find_%s", kind);
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const uint8_t *, int, char **) = dlsym(library, finder);
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    char *path = NULL;
    if (client) {
        AUTO_CLOSE int fd = find(client, id->bytes, id->size, &path);
        end(client);
    }
    dlclose(library);
    return path;
}
