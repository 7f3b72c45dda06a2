#include "translator/instruments/simulation/kernel.h"

#include "base/array.h"
#include "translator/runtime/own_memory.h"
#include "translator/runtime/system.h"

#include <linux/sched.h>
#include <sys/mman.h>

enum {
    TRACKED_PAGES = 1 << 26, /* pages that lie a multiple of this apart share a bit */
    /* A page that is first read is mostly a file's, and one fault maps its neighbours too. */
    READ_FAULT_SHARE = 8,
};

static _Atomic uint64_t *touched;

void kernel_model_start(void)
{
    touched = reserve(TRACKED_PAGES / 8);
}

uint64_t kernel_touch_cost(const struct model *model, uint64_t address, bool is_store)
{
    uint64_t page = address / PAGE_BYTES % TRACKED_PAGES, bit = 1ULL << page % 64;
    if (atomic_load_explicit(&touched[page / 64], memory_order_relaxed) & bit ||
        atomic_fetch_or(&touched[page / 64], bit) & bit)
        return 0;
    return model->first_touch / (is_store ? 1 : READ_FAULT_SHARE);
}

void kernel_note_arguments(uint64_t stack_pointer)
{
    for (uint64_t page = stack_pointer / PAGE_BYTES;
         page <= (stack_pointer + ARGUMENT_BYTES) / PAGE_BYTES; page++)
        touched[page % TRACKED_PAGES / 64] |= 1ULL << page % 64;
}

/* A huge reservation is mapped anew piece by piece before it is used. */
void kernel_forget_pages(uint64_t start, uint64_t end)
{
    uint64_t page = start / PAGE_BYTES, last = round_up(end, PAGE_BYTES) / PAGE_BYTES;
    for (uint64_t next; page < last && last - page < TRACKED_PAGES / 4; page = next) {
        next = MIN(round_down(page, 64) + 64, last);
        uint64_t bits = UINT64_MAX >> (64 - (next - page)) << page % 64;
        if (touched[page % TRACKED_PAGES / 64] & bits)
            touched[page % TRACKED_PAGES / 64] &= ~bits;
    }
}

static void note_break(uint64_t now)
{
    static uint64_t last;
    kernel_forget_pages(round_up(now, PAGE_BYTES), EXCHANGE(last, now));
}

uint64_t kernel_call_cost(const struct model *model, long number, const long arguments[6],
                          long result)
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
        return model->system_call * 5 / 4 +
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
        note_break(result);
        return model->mapping_call;
    case SYS_madvise:
        if (!result && arguments[2] == MADV_DONTNEED)
            kernel_forget_pages(arguments[0], arguments[0] + arguments[1]);
        return model->mapping_call;
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        return model->mapping_call;
    case SYS_clone3:
        copy_checked(&flags, (void *)arguments[0], sizeof flags);
        /* fall through */
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        return result <= 0 ? 0
               : number != SYS_fork && number != SYS_vfork && flags & CLONE_THREAD
                   ? model->thread_call
                   : model->process_call;
    default:
        return model->system_call;
    }
}
