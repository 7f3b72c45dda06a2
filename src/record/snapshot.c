#include "record/snapshot.h"

#include "base/text.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_SNAPSHOT = 8 << 20
};

static void supply_zeros(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t page_size = getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void snapshot_survive_truncation(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO},
              NULL);
}

bool path_is_packaged(const char *path)
{
    return text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/");
}

void snapshot_take(struct object *object)
{
    size_t size = 0;
    char *bytes = elf_rawfile(object_elf(object), &size);
    const char *path = object_path(object);
    if (!bytes || (uintptr_t)bytes % getpagesize() || size > LARGEST_SNAPSHOT || *path != '/' ||
        path_is_packaged(path))
        return;
    void *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    memcpy(copy, bytes, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes) == MAP_FAILED)
        munmap(copy, size);
}
