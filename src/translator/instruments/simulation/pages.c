#include "translator/instruments/simulation/pages.h"

#include "base/array.h"
#include "translator/runtime/own_memory.h"
#include "translator/runtime/system.h"

#include <sys/mman.h>
#include <sys/shm.h>

enum {
    TRACKED_PAGES = 1 << 26, /* pages that lie a multiple of this apart share a bit */
    /* What part of a first touch these cost. */
    FILE_READ_SHARE = 8, /* one fault maps the page's neighbours too */
    REUSE_SHARE = 4,     /* after a fork, the parent mostly finds that the child has let go */
};

#define MOST_BYTES_AT_ONCE ((uint64_t)TRACKED_PAGES / 4 * PAGE_BYTES)

/* Each has a bit for a page. A page that is present but not writable is copied when it is written.
 */
static _Atomic uint64_t *present, *writable, *of_file;
static bool is_forked_child; /* and has not forked since */

void pages_start(void)
{
    present = reserve(TRACKED_PAGES / 8);
    writable = reserve(TRACKED_PAGES / 8);
    of_file = reserve(TRACKED_PAGES / 8);
}

static uint64_t page_of(uint64_t address)
{
    return address / PAGE_BYTES % TRACKED_PAGES;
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
    for (uint64_t next; page < last && end - start < MOST_BYTES_AT_ONCE; page = next) {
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
uint64_t pages_touch_cost(const struct model *model, uint64_t address, bool writes)
{
    uint64_t page = page_of(address);
    if (has_page(writes ? writable : present, page))
        return 0;
    bool is_new = add_page(present, page);
    if (!writes && has_page(of_file, page))
        return is_new ? model->first_touch / FILE_READ_SHARE : 0;
    if (!add_page(writable, page) && !is_new)
        return 0;
    return model->first_touch / (is_new || is_forked_child ? 1 : REUSE_SHARE);
}

void pages_note_arguments(uint64_t stack_pointer)
{
    set_pages(present, stack_pointer, stack_pointer + ARGUMENT_BYTES, true);
    set_pages(writable, stack_pointer, stack_pointer + ARGUMENT_BYTES, true);
}

void pages_note_mapping(uint64_t start, uint64_t end, bool is_file)
{
    set_pages(of_file, start, end, is_file);
}

void pages_note_fork(bool is_child)
{
    is_forked_child = is_child;
    SYSTEM(madvise, writable, TRACKED_PAGES / 8, MADV_DONTNEED);
}

static void forget(uint64_t start, uint64_t end)
{
    set_pages(present, start, end, false);
    set_pages(writable, start, end, false);
}

static void renew(const struct model *model, struct caches *caches, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    forget(start, end);
    caches_forget(caches, start / model->line_size,
                  (round_up(end, PAGE_BYTES) - start) / model->line_size);
}

/* It saves each page the trap, but not the clearing. */
static uint64_t populate(const struct model *model, uint64_t start, uint64_t size)
{
    uint64_t ticks = 0;
    for (uint64_t done = 0; done < MIN(size, MOST_BYTES_AT_ONCE); done += PAGE_BYTES)
        ticks += pages_touch_cost(model, start + done, false);
    return ticks * 3 / 4;
}

/* The pages that it keeps stay as they were, wherever it puts them. */
static void remap(const struct model *model, struct caches *caches, uint64_t from, uint64_t to,
                  uint64_t kept, uint64_t size)
{
    renew(model, caches, to + (from == to ? round_up(kept, PAGE_BYTES) : 0), to + size);
    if (from == to)
        return;
    caches_move(caches, from / model->line_size, to / model->line_size, kept / model->line_size);
    for (uint64_t done = 0; done < MIN(kept, MOST_BYTES_AT_ONCE); done += PAGE_BYTES) {
        if (has_page(present, page_of(from + done)))
            add_page(present, page_of(to + done));
        if (has_page(writable, page_of(from + done)))
            add_page(writable, page_of(to + done));
    }
}

uint64_t pages_note_call(const struct model *model, struct caches *caches, long number,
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
    } else if (number == SYS_shmat) {
        struct shmid_ds segment = {0};
        SYSTEM(shmctl, arguments[0], IPC_STAT, &segment);
        forget(result, result + segment.shm_segsz);
    } else if (number == SYS_munmap) {
        forget(start, start + size);
    } else if (number == SYS_mremap) {
        remap(model, caches, start, result, MIN(size, (uint64_t)arguments[2]), arguments[2]);
    } else if (number == SYS_madvise) {
        if (arguments[2] == MADV_DONTNEED)
            renew(model, caches, start, start + size);
        populates = arguments[2] == MADV_POPULATE_READ || arguments[2] == MADV_POPULATE_WRITE;
    }
    return populates ? populate(model, start, size) : 0;
}
