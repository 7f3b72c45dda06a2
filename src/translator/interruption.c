#include "translator/interruption.h"

#include "translator/accounts.h"
#include "translator/sampling.h"

/* Leaves the first `done` instructions of the block counted. */
static void cut_short(const struct block *block, size_t done, bool was_counted)
{
    if (arena->sample_period) {
        if (was_counted)
            sampling_take_back(block, done);
        return;
    }
    if (was_counted)
        thread_add_runs(block_number(block), -1);
    if (block->role == BLOCK_TRACE_REST)
        thread_add_runs(block_number(block) - 1, 1);
    if (done)
        thread_add_runs(cache_part_of(block, 0, done), 1);
}

void interruption_uncount_last(const struct block *block)
{
    cut_short(block, block->step_count - 1, true);
}

static void restore_borrowed(struct thread *thread, const struct step *step)
{
    if (step->borrowed_register)
        thread->registers[context_place_of(step->borrowed_register)] = *thread_slot(SLOT_BORROWED);
    if (is_indirect(step->kind)) {
        thread->registers[REG_RCX] = *thread_slot(SLOT_RCX);
        thread->registers[REG_R11] = *thread_slot(SLOT_R11);
    }
}

bool interruption_settle(struct thread *thread, bool is_fault)
{
    const struct block *block = cache_block_before(thread->registers[REG_RIP]);
    const struct step *steps = block_steps(block);
    uint64_t offset = thread->registers[REG_RIP] - (uint64_t)cache_code(block->code);
    uint64_t address = block->address;
    size_t done = 0;
    for (; done < block->step_count && steps[done].code_end <= offset; done++)
        address += steps[done].length;
    if (!block->counter_end || done == block->step_count)
        return false;
    bool is_between = offset == (done ? steps[done - 1].code_end : 0) ||
                      (block->has_prologue && offset == block->counter_end);
    if (!is_between && !is_fault)
        return false;
    if (!is_between)
        restore_borrowed(thread, &steps[done]);
    cut_short(block, done, offset >= block->counter_end);
    thread->registers[REG_RIP] = address;
    return true;
}
