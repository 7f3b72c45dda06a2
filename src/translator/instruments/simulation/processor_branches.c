#include "translator/instruments/simulation/processor_branches.h"

#include "base/array.h"
#include "translator/instruments/simulation/processor_attribution.h"

enum {
    STEADY_STREAK = 300, /* above the longest history, so that the predictor has no more to tell */
    MAX_PREPAID_PENALTIES = 4,
};

void charge_penalty(struct processor *processor, enum engine_amount amount, uint64_t ticks)
{
    processor->amounts[amount] += ticks;
    processor->prepaid =
        MIN(processor->prepaid, MAX_PREPAID_PENALTIES * processor->model->misprediction) + ticks;
}

static void mispredict(struct processor *processor, const struct block_history *history,
                       enum engine_amount amount)
{
    processor->amounts[amount]++;
    charge_penalty(processor, AMOUNT_BAD_SPECULATION_CYCLES, processor->model->misprediction);
    if (processor->timed_blocks_left)
        pipeline_mispredict(&processor->pipeline, processor->model);
    if (attributes(processor))
        attribute_counts(processor, last_location(processor, history));
}

__attribute__((noinline)) static void mispredict_branch(struct processor *processor,
                                                        const struct queued_branch *branch)
{
    const struct block_history *history = branch->from;
    struct call_node *node =
        EXCHANGE(processor->node, processor->branch_nodes[branch - processor->branches]);
    mispredict(processor, history,
               is_indirect(block_of(processor, history)->kind) ? AMOUNT_INDIRECT_MISSES
                                                               : AMOUNT_CONDITIONAL_MISSES);
    processor->node = node;
}

static void set_steady(struct block_history *history, bool is_steady)
{
    history->steady_mask = -is_steady;
    history->queued_bytes = is_steady ? 0 : sizeof(struct queued_branch);
}

/* A branch that is new is predicted not to be taken. */
static bool predict_first(const struct processor *processor, const struct queued_branch *branch)
{
    const struct simulated_block *block = block_of(processor, branch->from);
    branch->from->last_successor = successor_key(branch->to);
    branch->from->predictor_entry = (branch->to->name & ENTRY_SUCCESSOR) | 1;
    return block_of(processor, branch->to)->address == block->address + block->size;
}

static inline __attribute__((always_inline)) bool predict(struct processor *processor,
                                                          struct branch_history *outcomes,
                                                          const struct queued_branch *branch)
{
    struct block_history *history = branch->from;
    bool repeats = successor_key(branch->to) == history->last_successor;
    if (SELDOM(history->steady_mask)) {
        if (repeats)
            return true;
        if (history->last_successor == NO_SUCCESSOR)
            return predict_first(processor, branch);
        set_steady(history, false);
    }
    history->last_successor = successor_key(branch->to);
    history->streak = (history->streak + 1) & -repeats;
    if (SELDOM(history->streak == STEADY_STREAK))
        set_steady(history, true);
    return predictor_update(&processor->predictor, outcomes, &history->predictor_entry,
                            history->name, branch->to->name);
}

static void predict_by_two_levels(struct processor *processor)
{
    const struct queued_branch *end = EXCHANGE(processor->branches_end, processor->branches);
    for (const struct queued_branch *branch = processor->branches; branch < end; branch++) {
        const struct simulated_block *block = block_of(processor, branch->from);
        uint64_t next = block->address + block->size,
                 target = block_of(processor, branch->to)->address;
        uint64_t address = next - block->operations[block->count - 1].length;
        if (!(is_indirect(block->kind)
                  ? two_level_predict_target(&processor->two_level, address, target)
                  : two_level_predict_direction(&processor->two_level, address, target != next)))
            mispredict_branch(processor, branch);
    }
}

void predict_branches(struct processor *processor)
{
    if (processor->parts & SIMULATES_TWO_LEVEL_PREDICTOR) {
        predict_by_two_levels(processor);
        return;
    }
    struct branch_history outcomes = processor->predictor.history;
    for (const struct queued_branch *branch = processor->branches; branch < processor->branches_end;
         branch++)
        if (SELDOM(!predict(processor, &outcomes, branch)))
            mispredict_branch(processor, branch);
    processor->branches_end = processor->branches;
    processor->predictor.history = outcomes;
}

/* A return is mispredicted once deeper calls have pushed its address out of the return stack. */
void overflow_return_stack(struct processor *processor, const struct block_history *history)
{
    processor->return_stack_depth -= history->call_depth_change;
    if (history->call_depth_change < 0)
        mispredict(processor, history, AMOUNT_RETURN_MISSES);
}
