#include "translator/translate.h"

#include "translator/lookup.h"
#include "translator/rewrite.h"

enum {
    MAX_BLOCKS_AT_ONCE = 32
};

static void translate_following(struct draft *draft)
{
    for (int count = 1; draft_runs_on(draft); count++) {
        uint64_t next = draft->end;
        draft->count = 0;
        if (count < MAX_BLOCKS_AT_ONCE && !cache_find(next))
            draft_read(draft, draft->region, next, false);
        if (!draft->count) {
            rewrite_jump(next);
            return;
        }
        rewrite_block(draft);
        draft->block->is_fallen_into = true;
    }
}

static struct block *translate_run(uint64_t address, bool with_entry)
{
    const struct region *region = region_of_code(address);
    if (!region)
        return NULL;
    struct draft draft;
    draft_read(&draft, region, address, true);
    if (!draft.count)
        return NULL;
    uint32_t entry = with_entry ? lookup_emit_entry(address) : 0;
    rewrite_block(&draft);
    struct block *first = draft.block;
    first->entry = entry;
    translate_following(&draft);
    return first;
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
