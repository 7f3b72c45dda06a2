#include "os/process/self.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <unistd.h>

#define NO_TOKEN UINT64_MAX

THREAD_LOCAL uint64_t self_token = NO_TOKEN;
static uint64_t last_token;

uint64_t self_take_token(void)
{
    if (self_token == NO_TOKEN)
        self_token = __atomic_add_fetch(&last_token, 1, __ATOMIC_RELAXED);
    return self_token;
}

/* The first object is the main program. Its segments are in order of address. */
static int find_constants(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    struct address_range *range = found;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_flags & PF_W)
            break;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        bool has_gap = start - (range->start + range->size) >= (uintptr_t)getpagesize();
        range->start = has_gap ? start : range->start;
        range->size = start + segment->p_memsz - range->start;
    }
    return 1;
}

struct address_range self_constants(void)
{
    struct address_range range = {0};
    dl_iterate_phdr(find_constants, &range);
    return range;
}

void self_stay_loaded(void)
{
    Dl_info info;
    struct link_map *object;
    if (dladdr1(&last_token, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0])
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
