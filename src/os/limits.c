#include "os/limits.h"

#include <sys/resource.h>

static struct rlimit original_files;
static bool is_raised;

bool limits_raise_files(void)
{
    if (is_raised || getrlimit(RLIMIT_NOFILE, &original_files) ||
        original_files.rlim_cur == original_files.rlim_max)
        return false;
    struct rlimit raised = {original_files.rlim_max, original_files.rlim_max};
    is_raised = !setrlimit(RLIMIT_NOFILE, &raised);
    return is_raised;
}

void limits_restore(void)
{
    if (is_raised)
        setrlimit(RLIMIT_NOFILE, &original_files);
}
