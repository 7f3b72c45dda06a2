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

static void visit_blocks(struct range range, void (*visit)(struct block *, const struct range *))
{
    /* A block may reach in from the page before. */
    for (uint64_t at = range.start - MIN(range.start, PAGE_BYTES); at < range.end;
         at += PAGE_BYTES) {
        const struct code_page *page = cache_page(current_cache, at);
        for (size_t list = 0; page && list < LENGTH_OF(page->lists); list++)
            for (uint32_t next = page->lists[list].first; next;) {
                struct block *block = &current_cache->blocks[next - 1];
                if (block->is_live && (at >= range.start || end_of(block) > range.start))
                    visit(block, &range);
                next = block->next_in_list;
            }
    }
}

void invalidate_block(struct block *block)
{
    struct range range = range_of(0, 0);
    drop(block, &range);
}

void invalidate_range(uint64_t start, uint64_t end)
{
    visit_blocks(range_of(start, end), drop);
}

static void drop_if_checked(struct block *block, const struct range *range)
{
    if (block->is_checked)
        drop(block, range);
}

void invalidate_checked(uint64_t start, uint64_t end)
{
    visit_blocks(range_of(start, end), drop_if_checked);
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

/* A suspended block's saved bytes are the code that its traps replace, and then its original. */
static bool save_bytes(struct block *block)
{
    size_t size = end_of(block) - block->address;
    uint8_t *saved = cache_save_bytes(current_cache, block, block->step_count * TRAP_LENGTH + size);
    for (size_t step = 0; step < block->step_count; step++, saved += TRAP_LENGTH)
        memcpy(saved, code_of_step(block, step), TRAP_LENGTH);
    return !copy_checked(saved, (void *)block->address, size);
}

/* With no other thread in the cache, it is enough to trap where one could come in from outside. */
static void suspend(struct block *block, const struct range *range)
{
    if (block->is_suspended)
        return;
    if (!is_inside(block, range) || (!block->saved_bytes && !save_bytes(block))) {
        drop(block, range);
        return;
    }
    block->is_suspended = true;
    bool is_entered = block->entry || block->has_far_link ||
                      (block->is_fallen_into && (block[-1].address ^ block->address) >= PAGE_BYTES);
    set_traps(block, range->has_other_threads ? block->step_count : is_entered);
}

static void resume(struct block *block, const struct range *range)
{
    if (!block->is_suspended)
        return;
    const uint8_t *saved = current_cache->saved_bytes + block->saved_bytes;
    if (!is_inside(block, range) ||
        memcmp(saved + block->step_count * TRAP_LENGTH, (void *)block->address,
               end_of(block) - block->address) != 0) {
        drop(block, range);
        return;
    }
    block->is_suspended = false;
    for (size_t step = 0; step < block->step_count; step++, saved += TRAP_LENGTH)
        /* A store into code stalls the processor even if it changes nothing. */
        if (memcmp(code_of_step(block, step), saved, TRAP_LENGTH) != 0)
            memcpy(code_of_step(block, step), saved, TRAP_LENGTH);
}

void suspend_range(uint64_t start, uint64_t end)
{
    visit_blocks(range_of(start, end), suspend);
}

void resume_range(uint64_t start, uint64_t end)
{
    visit_blocks(range_of(start, end), resume);
}
