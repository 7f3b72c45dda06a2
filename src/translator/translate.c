#include "translator/translate.h"

#include "translator/accounts.h"
#include "translator/lookup.h"
#include "translator/rewrite.h"

enum {
    MAX_BLOCKS_AT_ONCE = 32
};

/* The address whose code can follow the block's with no jump, or 0. */
static uint64_t sequel_of(const struct draft *draft)
{
    const struct instruction *last = draft_last(draft);
    if (last->shape.kind == KIND_JUMP || last->shape.kind == KIND_CALL)
        return branch_target(last);
    return draft_runs_on(draft) ? draft->end : 0;
}

static bool read_sequel(struct draft *sequel, const struct draft *draft)
{
    uint64_t address = sequel_of(draft);
    if (address < draft->region->start || address >= draft->region->end ||
        address == draft->address || cache_find(address))
        return false;
    draft_read(sequel, draft->region, address, false);
    return sequel->count;
}

static struct block *translate_run(uint64_t address, bool with_entry)
{
    const struct region *region = region_of_code(address);
    if (!region)
        return NULL;
    struct draft drafts[2];
    draft_read(drafts, region, address, true);
    if (!drafts->count)
        return NULL;
    uint32_t entry = with_entry ? lookup_emit_entry(address) : 0;
    struct block *first = cache_block(image->block_count);
    for (int count = 0;; count++) {
        struct draft *draft = &drafts[count % 2];
        draft->is_followed =
            count + 1 < MAX_BLOCKS_AT_ONCE && read_sequel(&drafts[(count + 1) % 2], draft);
        rewrite_block(draft);
        draft->block->is_fallen_into = count;
        if (draft->is_followed)
            continue;
        if (draft_runs_on(draft))
            rewrite_jump(draft->end);
        first->entry = entry;
        return first;
    }
}

/* The vDSO reads the clock again if it ticked meanwhile. Stopping to translate in the middle would
 * make that likely, and the count vary. */
static void translate_all_reachable(const struct region *region, uint32_t first_exit)
{
    for (uint32_t number = first_exit; number < cache_exit_count(); number++) {
        struct exit *exit = cache_exit(number);
        if (exit->kind != EXIT_LINK || region_of_code(exit->address) != region)
            continue;
        struct block *target = cache_find(exit->address) ?: translate_run(exit->address, false);
        if (target)
            cache_link(exit, target);
    }
}

struct block *translate(uint64_t address, bool with_entry)
{
    uint32_t first_exit = cache_exit_count();
    struct block *first = translate_run(address, with_entry);
    if (first && region_of_code(address)->is_vdso)
        translate_all_reachable(region_of_code(address), first_exit);
    draft_pause();
    return first;
}
