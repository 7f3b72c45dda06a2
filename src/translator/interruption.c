#include "translator/interruption.h"

#include "base/map.h"
#include "translator/accounts.h"

/* A block that was cut short is counted as a block of its own, which has no code. */
static struct map beginnings;

static void count_beginning(const struct block *block, size_t step_count)
{
    if (!step_count)
        return;
    cache_is_muted = block->is_muted;
    uint64_t key = (uint64_t)block_number(block) * MAX_BLOCK_INSTRUCTIONS + step_count;
    uint64_t *number = checked_memory(map_slot(&beginnings, key));
    struct step *kept;
    if (!*number)
        *number =
            block_number(cache_add(block->address, block_steps(block), step_count, false, &kept));
    thread_add_runs(*number, 1);
}

void interruption_uncount_last(const struct block *block)
{
    thread_add_runs(block_number(block), -1);
    count_beginning(block, block->step_count - 1);
}

static void restore_borrowed(struct thread *thread, const struct step *step)
{
    static const int in_context[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    if (step->borrowed_register)
        thread->registers[in_context[step->borrowed_register]] = *thread_slot(SLOT_BORROWED);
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
                      (block->is_checked && offset == block->counter_end);
    if (!is_between && !is_fault)
        return false;
    if (!is_between)
        restore_borrowed(thread, &steps[done]);
    if (offset >= block->counter_end)
        thread_add_runs(block_number(block), -1);
    count_beginning(block, done);
    thread->registers[REG_RIP] = address;
    return true;
}
