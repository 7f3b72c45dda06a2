#include "translator/core/interruption.h"

#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"

void interruption_uncount_last(struct thread *thread, const struct block *block)
{
    INSTRUMENTS_CALL(interrupted, thread, block, block->step_count - 1, true);
}

bool interruption_settle(struct thread *thread, bool is_fault)
{
    const struct cache *cache = thread->cache;
    struct block *block = cache_block_before(cache, thread->registers[REGISTER_PC]);
    const struct step *steps = block_steps(cache, block);
    uint64_t offset = thread->registers[REGISTER_PC] - (uint64_t)cache->start - block->code;
    size_t done = 0;
    while (done < block->step_count && steps[done].code_end <= offset)
        done++;
    if (block->role == BLOCK_PART || done == block->step_count)
        return false;
    bool is_between = offset == (done ? steps[done - 1].code_end : 0) ||
                      (block->has_prologue && offset == block->counter_end);
    if (!is_between && !is_fault)
        return false;
    if (!is_between)
        registers_recover(thread, &steps[done]);
    INSTRUMENTS_CALL(interrupted, thread, block, done, offset >= block->counter_end);
    thread->registers[REGISTER_PC] = block_address_of(cache, block, done);
    if (block->is_suspended && cache == current_cache)
        invalidate_block(block);
    return true;
}
