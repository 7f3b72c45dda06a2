#include "os/process/limits.h"

#include <sys/mman.h>
#include <sys/resource.h>

static struct rlimit original_files;
static bool is_raised;

void limits_raise_files(void)
{
    if (is_raised || getrlimit(RLIMIT_NOFILE, &original_files) ||
        original_files.rlim_cur == original_files.rlim_max)
        return;
    struct rlimit raised = {original_files.rlim_max, original_files.rlim_max};
    is_raised = !setrlimit(RLIMIT_NOFILE, &raised);
}

void limits_restore(void)
{
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &original_files);
}

bool limits_allow_memory(size_t size)
{
    void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && !munmap(room, size);
}
