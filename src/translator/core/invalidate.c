#include "translator/core/invalidate.h"

#include "base/array.h"
#include "translator/core/arch.h"

struct range {
    uint64_t start, end;
    bool has_other_threads; /* in the cache, and so perhaps in the middle of a block */
};

static struct range range_of(uint64_t start, uint64_t end)
{
    return (struct range){start, end, threads_are_in(current_cache)};
}

static uint8_t *code_of_step(const struct block *block, size_t step)
{
    return current_cache->start + block->code +
           (step ? block_steps(current_cache, block)[step - 1].code_end : 0);
}

static uint64_t end_of(const struct block *block)
{
    return block_address_of(current_cache, block, block->step_count);
}

static void set_traps(const struct block *block, size_t count)
{
    for (size_t step = 0; step < count; step++)
        patch_trap(code_of_step(block, step));
}

/* The blocks that run on into it go too, since no jump lies between them. */
static void drop(struct block *block, const struct range *range)
{
    for (; block->is_live; block--) {
        if (range->has_other_threads)
            set_traps(block, block->step_count);
        cache_remove(current_cache, block);
        if (!block->is_fallen_into)
            break;
    }
}

typedef void block_visitor(struct block *, const struct range *);
typedef void page_visitor(struct code_page *, const struct range *);

static void visit_blocks(const struct code_page *page, const struct range *range,
                         block_visitor *visit)
{
    for (size_t list = 0; list < LENGTH_OF(page->lists); list++)
        for (uint32_t next = page->lists[list].first; next;) {
            struct block *block = &current_cache->blocks[next - 1];
            if (block->is_live && (page->address >= range->start || end_of(block) > range->start))
                visit(block, range);
            next = block->next_in_list;
        }
}

/* A block may reach in from the page before. A JIT's area is often far larger than its code. */
static void visit_pages(struct range range, page_visitor *visit)
{
    struct cache *cache = current_cache;
    uint64_t first = round_down(range.start - MIN(range.start, PAGE_BYTES), PAGE_BYTES);
    if ((range.end - first) / PAGE_BYTES > cache->page_count) {
        for (struct code_page *page = cache->pages; page < cache->pages + cache->page_count; page++)
            if (first <= page->address && page->address < range.end)
                visit(page, &range);
        return;
    }
    for (uint64_t at = first; at < range.end; at += PAGE_BYTES)
        if (cache_page(cache, at))
            visit(cache_add_page(cache, at), &range);
}

static void drop_in_page(struct code_page *page, const struct range *range)
{
    visit_blocks(page, range, drop);
}

void invalidate_block(struct block *block)
{
    struct range range = range_of(0, 0);
    drop(block, &range);
}

void invalidate_range(uint64_t start, uint64_t end)
{
    visit_pages(range_of(start, end), drop_in_page);
}

static void drop_if_checked(struct block *block, const struct range *range)
{
    if (block->is_checked)
        drop(block, range);
}

static void drop_checked_in_page(struct code_page *page, const struct range *range)
{
    visit_blocks(page, range, drop_if_checked);
}

void invalidate_checked(uint64_t start, uint64_t end)
{
    visit_pages(range_of(start, end), drop_checked_in_page);
}

void invalidate_all(void)
{
    struct range range = range_of(0, UINT64_MAX);
    for (uint32_t number = 0; number < current_cache->image->block_count; number++)
        drop(&current_cache->blocks[number], &range);
}

void evict_threads(void)
{
    const struct block *end = current_cache->blocks + current_cache->image->block_count;
    for (const struct block *block = current_cache->blocks; block < end; block++)
        if (block->role != BLOCK_PART)
            set_traps(block, block->step_count);
}

static bool is_inside(const struct block *block, const struct range *range)
{
    return block->address >= range->start &&
           (block->address < range->end - PAGE_BYTES || end_of(block) <= range->end);
}

/* A block's saved bytes are the code that its traps replace, and then its original. */
static uint8_t *saved_code(const struct block *block, size_t step)
{
    return current_cache->saved_bytes + block->saved_bytes + step * TRAP_LENGTH;
}

bool suspend_prepare(struct block *block)
{
    size_t size = end_of(block) - block->address;
    cache_save_bytes(current_cache, block, block->step_count * TRAP_LENGTH + size);
    return !copy_checked(saved_code(block, block->step_count), (void *)block->address, size);
}

/* With no other thread in the cache, it is enough to trap where one could come in from outside. */
static void suspend(struct block *block, const struct range *range)
{
    if (block->is_suspended)
        return;
    if (block->is_checked || !is_inside(block, range) ||
        (!block->saved_bytes && !suspend_prepare(block))) {
        drop(block, range);
        return;
    }
    block->is_suspended = true;
    for (size_t step = 0; step < block->step_count; step++)
        memcpy(saved_code(block, step), code_of_step(block, step), TRAP_LENGTH);
    bool is_entered = block->entry || block->has_far_link ||
                      (block->is_fallen_into && (block[-1].address ^ block->address) >= PAGE_BYTES);
    set_traps(block, range->has_other_threads ? block->step_count : is_entered);
}

static void suspend_in_page(struct code_page *page, const struct range *range)
{
    if (page->is_all_suspended)
        return;
    visit_blocks(page, range, suspend);
    if (page->address >= range->start)
        page->is_all_suspended = page->may_have_suspended = true;
}

void suspend_range(uint64_t start, uint64_t end, bool is_caller_inside)
{
    struct range range = range_of(start, end);
    range.has_other_threads |= is_caller_inside;
    visit_pages(range, suspend_in_page);
}

/* The range is the stable code from the block's page on. */
static void resume(struct block *block, const struct range *range)
{
    if (!block->is_suspended)
        return;
    uint64_t end = end_of(block);
    if (end > range->end || memcmp(saved_code(block, block->step_count), (void *)block->address,
                                   end - block->address) != 0) {
        drop(block, range);
        return;
    }
    block->is_suspended = false;
    for (size_t step = 0; step < block->step_count; step++)
        /* A store into code stalls the processor even if it changes nothing. */
        if (memcmp(code_of_step(block, step), saved_code(block, step), TRAP_LENGTH) != 0)
            memcpy(code_of_step(block, step), saved_code(block, step), TRAP_LENGTH);
}

void resume_page(uint64_t address)
{
    const struct code_page *known =
        current_cache->saved_size ? cache_page(current_cache, address) : NULL;
    if (!known || !known->may_have_suspended)
        return;
    struct code_page *page = cache_add_page(current_cache, address);
    page->is_all_suspended = page->may_have_suspended = false;
    struct range range = range_of(page->address, page->address);
    while (range.end <= page->address + PAGE_BYTES && code_is_stable(range.end))
        range.end += PAGE_BYTES;
    visit_blocks(page, &range, resume);
}
