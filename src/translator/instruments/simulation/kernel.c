#include "translator/instruments/simulation/kernel.h"

#include "base/array.h"
#include "translator/instruments/simulation/pages.h"
#include "translator/runtime/system.h"

#include <linux/sched.h>

static uint64_t clone_cost(const struct model *model, uint64_t flags, long result)
{
    if (result <= 0)
        return 0;
    if (!(flags & CLONE_VM))
        pages_note_fork(false);
    return flags & CLONE_THREAD ? model->thread_call : model->process_call;
}

uint64_t kernel_call_cost(const struct model *model, struct caches *caches, long number,
                          const long arguments[6], long result)
{
    uint64_t flags = arguments[0];
    switch (number) {
    case SYS_read:
    case SYS_write:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_readv:
    case SYS_writev:
    case SYS_preadv:
    case SYS_pwritev:
    case SYS_sendto:
    case SYS_recvfrom:
    case SYS_sendmsg:
    case SYS_recvmsg:
    case SYS_sendfile:
    case SYS_copy_file_range:
    case SYS_getdents64:
    case SYS_getrandom:
        return model->system_call * 5ULL / 4 +
               (uint64_t)MAX(result, 0) * model->copied_kilobyte / 1024;
    case SYS_open:
    case SYS_openat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_access:
    case SYS_faccessat:
    case SYS_readlink:
    case SYS_readlinkat:
    case SYS_unlink:
    case SYS_unlinkat:
    case SYS_rename:
    case SYS_mkdir:
    case SYS_pipe2:
    case SYS_socket:
        return model->file_call;
    case SYS_brk:
    case SYS_madvise:
    case SYS_mlock:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        return model->mapping_call +
               (result < 0 ? 0 : pages_note_call(model, caches, number, arguments, result));
    case SYS_clone3:
        copy_checked(&flags, (void *)arguments[0], sizeof flags);
        /* fall through */
    case SYS_clone:
        return clone_cost(model, flags, result);
    case SYS_fork:
    case SYS_vfork:
        return clone_cost(model, number == SYS_vfork ? CLONE_VM : 0, result);
    default:
        return model->system_call;
    }
}
