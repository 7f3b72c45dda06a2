/* libdebuginfod brings libcurl and thirty more libraries, so it is loaded only when asked for. */
#include "base/text.h"
#include "object/internal.h"

#include "os/file/trust.h"

#include <dlfcn.h>

int object_check_debuginfod(tly_error *error)
{
    static const char *const cache_variables[] = {"DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME",
                                                  "HOME"};
    for (size_t i = 0; i < LENGTH_OF(cache_variables); i++) {
        const char *name = cache_variables[i], *folder = secure_getenv(name);
        if (folder && !access(folder, F_OK) && !trust_folder_in(name)) {
            int code = FAIL(error, EPERM, "its cache is under %s, which is another user's", name);
            error_hint(error, "change or unset that variable; 'sudo -H' changes HOME");
            return code;
        }
    }
    return 0;
}

char *debuginfod_fetch(const char *kind, const struct build_id *id)
{
    void *library = object_check_debuginfod(NULL)
                        ? NULL
                        : dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const uint8_t *, int, char **) =
        dlsym(library, FORMATTED("debuginfod_find_%s", kind));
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
