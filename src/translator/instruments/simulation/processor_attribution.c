#include "translator/instruments/simulation/processor_attribution.h"

#include "base/array.h"

void attribute_counts(struct processor *processor, uint64_t location)
{
    for (uint64_t left = processor->attribution->wanted; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        uint64_t added =
            processor->amounts[i] - EXCHANGE(processor->attributed[i], processor->amounts[i]);
        if (added)
            attribute_to_instruction(processor->attribution, location, processor->node, i, added);
    }
}

uint64_t last_location(const struct processor *processor, const struct block_history *history)
{
    if (history == processor->blocks)
        return processor->first_location;
    const struct simulated_block *block = block_of(processor, history);
    return simulated_location(block, block->count - 1);
}

void attribute_waits(struct processor *processor, const struct simulated_block *block,
                     const uint64_t *weights, uint64_t weight_left)
{
    uint64_t all = processor->amounts[AMOUNT_MEMORY_CYCLES];
    uint64_t ticks = all - EXCHANGE(processor->attributed[AMOUNT_MEMORY_CYCLES], all);
    for (size_t i = 0; ticks; weight_left -= weights[i++]) {
        uint64_t part = ticks * weights[i] / weight_left;
        ticks -= part;
        if (part)
            attribute_to_instruction(processor->attribution, simulated_location(block, i),
                                     processor->node, AMOUNT_MEMORY_CYCLES, part);
    }
}

void sample_with_level(struct processor *processor, struct sampled_access access, bool misses)
{
    const struct model *model = processor->model;
    struct miss miss = misses ? processor->last_miss : (struct miss){LEVEL_L1};
    access.level = miss.was_prefetched ? LEVEL_L2 : miss.level;
    access.walks_page_table = miss.walks_page_table;
    uint64_t ticks =
        model->levels[access.level].latency + (miss.walks_page_table ? model->page_walk : 0);
    access.latency = MIN(ticks / TICKS_PER_CYCLE, UINT16_MAX);
    attribution_add_sample(processor->attribution, access);
}

void sample_access(struct processor *processor, const struct block_history *history, size_t access,
                   uint64_t address, bool misses)
{
    const struct simulated_block *block = block_of(processor, history);
    size_t place = simulated_place_of_access(block, access);
    const struct operation *operation = &block->operations[place];
    sample_with_level(processor,
                      (struct sampled_access){.loads = operation->loads,
                                              .stores = operation->stores,
                                              .location = simulated_location(block, place),
                                              .address = address},
                      misses);
}

void attribute_miss(struct processor *processor, const struct block_history *history, size_t access,
                    struct miss miss)
{
    processor->last_miss = miss;
    const struct simulated_block *block = block_of(processor, history);
    attribute_counts(processor,
                     simulated_location(block, simulated_place_of_access(block, access)));
}
