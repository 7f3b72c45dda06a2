#include "translator/core/interruption.h"

#include "translator/core/arch.h"
#include "translator/core/instrument.h"

void interruption_uncount_last(struct thread *thread, const struct block *block)
{
    INSTRUMENTS_CALL(interrupted, thread, block, block->step_count - 1, true);
}

/* A place in the cache: `done` of the block's instructions lie before it. */
struct position {
    struct block *block; /* NULL if the place is in no instruction's code */
    uint64_t offset;
    size_t done;
    bool is_between;
};

static struct position position_of(const struct cache *cache, uint64_t place)
{
    struct block *block = cache_block_before(cache, place);
    const struct step *steps = block_steps(cache, block);
    uint64_t offset = place - (uint64_t)cache->start - block->code;
    size_t done = 0;
    while (done < block->step_count && steps[done].code_end <= offset)
        done++;
    if (block->role == BLOCK_PART || done == block->step_count)
        return (struct position){0};
    return (struct position){block, offset, done,
                             offset == (done ? steps[done - 1].code_end : 0) ||
                                 (block->has_prologue && offset == block->counter_end)};
}

uint64_t interruption_address(const struct cache *cache, uint64_t place)
{
    struct position at = position_of(cache, place);
    return at.is_between ? block_address_of(cache, at.block, at.done) : 0;
}

bool interruption_settle(struct thread *thread, bool is_fault)
{
    const struct cache *cache = thread->cache;
    struct position at = position_of(cache, thread->registers[REGISTER_PC]);
    struct block *block = at.block;
    size_t done = at.done;
    const struct step *step = block ? &block_steps(cache, block)[done] : NULL;
    /* Stepping would stop at each round of a string instruction. */
    if (!block || (!at.is_between && !is_fault &&
                   !(step->repeats && code_is_string_instruction(thread->registers[REGISTER_PC]))))
        return false;
    if (!at.is_between)
        registers_recover(thread, step);
    bool has_begun = !at.is_between && (!block->has_prologue || at.offset > block->counter_end);
    registers_recover_from_log(thread, block, done + has_begun);
    if (has_begun)
        INSTRUMENTS_CALL(abandoned, thread, block, done);
    INSTRUMENTS_CALL(interrupted, thread, block, done, at.offset >= block->counter_end);
    thread->registers[REGISTER_PC] = block_address_of(cache, block, done);
    return true;
}
