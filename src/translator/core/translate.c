/* Translating the code that a thread has reached, and the blocks that it leads straight on to. */
#include "translator/core/arch.h"
#include "translator/core/emit.h"

enum {
    MAX_BLOCKS_AT_ONCE = 32
};

/* The address whose code can follow the block's with no jump, or 0. */
static uint64_t successor_of(const struct translation *translation)
{
    const struct instruction *last = translation_last(translation);
    if (last->info.kind == KIND_JUMP || last->info.kind == KIND_CALL)
        return branch_target(last);
    return translation_runs_on(translation) ? translation->end : 0;
}

static bool read_successor(struct translation *successor, const struct translation *translation)
{
    const struct code_source *source = &translation->source;
    uint64_t address = successor_of(translation);
    if (address == translation->address || cache_find(source->cache, source->version, address))
        return false;
    translation_read(successor, source, address, false);
    return successor->count;
}

static struct block *translate_run(enum version version, uint64_t address, bool with_entry)
{
    struct code_source source;
    if (!code_source_at(&source, version, address))
        return NULL;
    struct translation pair[2];
    translation_read(pair, &source, address, true);
    if (!pair->count)
        return NULL;
    uint32_t entry = with_entry ? lookup_emit_entry(source.cache, address) : 0;
    struct block *first = &source.cache->blocks[source.cache->image->block_count];
    for (int count = 0;; count++) {
        struct translation *translation = &pair[count % 2];
        translation->is_followed =
            count + 1 < MAX_BLOCKS_AT_ONCE && read_successor(&pair[(count + 1) % 2], translation);
        rewrite_block(translation);
        translation->block->is_fallen_into = count;
        if (translation->is_followed)
            continue;
        if (translation_runs_on(translation))
            emit_jump_to(translation, version, translation->end);
        first->entry = entry;
        return first;
    }
}

/* The vDSO reads the clock again if it ticked meanwhile. Stopping to translate in the middle would
 * make that likely, and the count vary. */
static void translate_all_reachable(const struct mapping *mapping, uint32_t first_exit)
{
    struct cache *cache = current_cache;
    for (uint32_t number = first_exit; number < cache->exit_count; number++) {
        struct exit *exit = &cache->exits[number];
        if (cache_exit_handler(exit) || mapping_of_code(exit->address) != mapping)
            continue;
        struct block *target = cache_find(cache, exit->version, exit->address)
                                   ?: translate_run(exit->version, exit->address, false);
        if (target)
            cache_link(cache, exit, target);
    }
}

struct block *translate(enum version version, uint64_t address, bool with_entry)
{
    uint32_t first_exit = current_cache->exit_count;
    struct block *first = translate_run(version, address, with_entry);
    if (first && mapping_of_code(address)->is_vdso)
        translate_all_reachable(mapping_of_code(address), first_exit);
    instruction_pause_reading();
    return first;
}

struct block *translate_prefix(const struct block *whole, size_t count)
{
    struct code_source source;
    struct translation translation = {0};
    if (code_source_at(&source, whole->version, whole->address))
        translation_read(&translation, &source, whole->address, true);
    if (count < translation.count) {
        translation.count = count;
        translation.end = next_address(translation_last(&translation));
        translation.may_switch_stack = false;
    }
    translation.is_prefix = true;
    if (translation.count)
        rewrite_block(&translation);
    if (translation.count && translation_runs_on(&translation))
        emit_jump_to(&translation, whole->version, translation.end);
    instruction_pause_reading();
    return translation.block;
}
