#include "os/self.h"

#include <dlfcn.h>
#include <link.h>

#define NO_TOKEN UINT64_MAX

THREAD_LOCAL uint64_t self_token = NO_TOKEN;
static uint64_t last_token;

uint64_t self_take_token(void)
{
    if (self_token == NO_TOKEN)
        self_token = __atomic_add_fetch(&last_token, 1, __ATOMIC_RELAXED);
    return self_token;
}

void self_stay_loaded(void)
{
    Dl_info place;
    struct link_map *object;
    if (dladdr1(&last_token, &place, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0])
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
