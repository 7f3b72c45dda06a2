#include "object/zydis.h"

#include "base/scope.h"

#include <dlfcn.h>

int zydis_open(struct zydis *zydis, bool is_64_bit, const char *purpose, tly_error *error)
{
    char file[32];
    snprintf(file, sizeof file, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    zydis->library = dlopen(file, RTLD_NOW);
#define LOAD(name) &&(zydis->name = dlsym(zydis->library, "Zydis" #name))
    if (!(zydis->library ZYDIS_FUNCTIONS(LOAD))) {
        int code = FAIL(error, ELIBACC, "%s needs Zydis: %s", purpose, dlerror());
        zydis_close(zydis);
        return code;
    }
    if (is_64_bit)
        zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    return 0;
}

void zydis_close(struct zydis *zydis)
{
    if (zydis->library)
        dlclose(TAKE(zydis->library));
}
