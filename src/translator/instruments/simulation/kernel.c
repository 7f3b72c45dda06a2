#include "translator/instruments/simulation/kernel.h"

#include "base/array.h"
#include "translator/runtime/own_memory.h"
#include "translator/runtime/system.h"

#include <linux/sched.h>
#include <sys/mman.h>

enum {
    TRACKED_PAGES = 1 << 26, /* pages that lie a multiple of this apart share a bit */
    /* What part of a first touch these cost. */
    FILE_READ_SHARE = 8, /* one fault maps the page's neighbours too */
    REUSE_SHARE = 4,     /* after a fork, the parent mostly finds that the child has let go */
};

/* Each has a bit for a page. A page that is present but not writable is copied when it is written.
 */
static _Atomic uint64_t *present, *writable, *of_file;
static bool is_forked_child; /* and has not forked since */

void kernel_model_start(void)
{
    present = reserve(TRACKED_PAGES / 8);
    writable = reserve(TRACKED_PAGES / 8);
    of_file = reserve(TRACKED_PAGES / 8);
}

static bool has_page(_Atomic uint64_t *bits, uint64_t page)
{
    return atomic_load_explicit(&bits[page / 64], memory_order_relaxed) >> page % 64 & 1;
}

/* Whether it is new. */
static bool add_page(_Atomic uint64_t *bits, uint64_t page)
{
    uint64_t bit = 1ULL << page % 64;
    return !has_page(bits, page) && !(atomic_fetch_or(&bits[page / 64], bit) & bit);
}

/* A huge reservation is mapped anew piece by piece before it is used. */
static void set_pages(_Atomic uint64_t *bits, uint64_t start, uint64_t end, bool value)
{
    uint64_t page = start / PAGE_BYTES, last = round_up(end, PAGE_BYTES) / PAGE_BYTES;
    for (uint64_t next; page < last && last - page < TRACKED_PAGES / 4; page = next) {
        next = MIN(round_down(page, 64) + 64, last);
        _Atomic uint64_t *word = &bits[page % TRACKED_PAGES / 64];
        uint64_t mask = UINT64_MAX >> (64 - (next - page)) << page % 64;
        if (value)
            *word |= mask;
        else if (*word & mask)
            *word &= ~mask;
    }
}

/* Only misses get here, so a store may follow a load unseen. Anonymous memory is seldom read
 * without being written, so reading it counts as writing it. */
uint64_t kernel_touch_cost(const struct model *model, uint64_t address, bool writes)
{
    uint64_t page = address / PAGE_BYTES % TRACKED_PAGES;
    if (has_page(writes ? writable : present, page))
        return 0;
    bool is_new = add_page(present, page);
    if (!writes && has_page(of_file, page))
        return is_new ? model->first_touch / FILE_READ_SHARE : 0;
    if (!add_page(writable, page) && !is_new)
        return 0;
    return model->first_touch / (is_new || is_forked_child ? 1 : REUSE_SHARE);
}

void kernel_note_arguments(uint64_t stack_pointer)
{
    set_pages(present, stack_pointer, stack_pointer + ARGUMENT_BYTES, true);
    set_pages(writable, stack_pointer, stack_pointer + ARGUMENT_BYTES, true);
}

void kernel_note_mapping(uint64_t start, uint64_t end, bool is_file)
{
    set_pages(of_file, start, end, is_file);
}

void kernel_note_fork(bool is_child)
{
    is_forked_child = is_child;
    SYSTEM(madvise, writable, TRACKED_PAGES / 8, MADV_DONTNEED);
}

void kernel_forget_pages(uint64_t start, uint64_t end)
{
    set_pages(present, start, end, false);
    set_pages(writable, start, end, false);
}

static void renew(const struct model *model, struct caches *caches, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    kernel_forget_pages(start, end);
    caches_forget(caches, start / model->line_size,
                  (round_up(end, PAGE_BYTES) - start) / model->line_size);
}

/* It saves each page the trap, but not the clearing. */
static uint64_t populate(const struct model *model, uint64_t start, uint64_t size)
{
    uint64_t ticks = 0;
    for (uint64_t done = 0; done < size && done / PAGE_BYTES < TRACKED_PAGES / 4;
         done += PAGE_BYTES)
        ticks += kernel_touch_cost(model, start + done, false);
    return ticks * 3 / 4;
}

/* For a call that has succeeded. */
static uint64_t change_pages(const struct model *model, struct caches *caches, long number,
                             const long arguments[6], uint64_t result)
{
    static uint64_t last_break;
    uint64_t start = number == SYS_mmap ? result : (uint64_t)arguments[0], size = arguments[1];
    bool populates = number == SYS_mlock;
    if (number == SYS_brk) {
        renew(model, caches, round_up(result, PAGE_BYTES), EXCHANGE(last_break, result));
    } else if (number == SYS_mmap) {
        renew(model, caches, start, start + size);
        populates = arguments[3] & (MAP_POPULATE | MAP_LOCKED) && arguments[2] != PROT_NONE;
    } else if (number == SYS_madvise) {
        if (arguments[2] == MADV_DONTNEED)
            renew(model, caches, start, start + size);
        populates = arguments[2] == MADV_POPULATE_READ || arguments[2] == MADV_POPULATE_WRITE;
    }
    return populates ? populate(model, start, size) : 0;
}

static uint64_t clone_cost(const struct model *model, uint64_t flags, long result)
{
    if (result <= 0)
        return 0;
    if (!(flags & CLONE_VM))
        kernel_note_fork(false);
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
    case SYS_madvise:
    case SYS_mlock:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        return model->mapping_call +
               (result < 0 ? 0 : change_pages(model, caches, number, arguments, result));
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
