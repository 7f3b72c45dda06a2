#include "translator/instruments/simulation/processor_timing.h"

#include "base/array.h"
#include "translator/instruments/simulation/processor_attribution.h"
#include "translator/instruments/simulation/processor_memory.h"

static inline __attribute__((always_inline)) void run_pipeline(struct processor *processor,
                                                               struct block_history *history,
                                                               const uint64_t *addresses,
                                                               bool is_attributed)
{
    const struct model *model = processor->model;
    const struct simulated_block *block = block_of(processor, history);
    const struct simulated_block *previous = block_of(processor, processor->previous);
    struct pipeline *pipeline = &processor->pipeline;
    struct caches *caches = &processor->caches;
    if (previous->address + previous->size != block->address)
        pipeline_take_branch(pipeline, model, previous->kind);
    uint64_t start = pipeline->retired;
    struct running_mean waited = {0};
    uint64_t waits[MAX_BLOCK_INSTRUCTIONS];
    bool is_warming = processor->warming_blocks_left;
    for (size_t i = 0, access = 0; i < block->count; i++) {
        const struct operation *operation = &block->operations[i];
        uint64_t address = operation->is_logged ? addresses[access++] : 0;
        uint64_t line = address >> __builtin_ctz(model->line_size);
        struct miss miss;
        bool misses =
            operation->is_logged && !first_level_use(&caches->l1d, line % TABLE_LINES, caches->now);
        uint64_t latency = misses ? miss_data(processor, history, access - 1, line, &miss) : 0;
        uint64_t wait = pipeline_run(pipeline, model, operation, address, misses ? &miss : NULL);
        waited.weight += latency;
        waited.sum += wait;
        if (!is_attributed)
            continue;
        waits[i] = is_warming ? latency : wait;
        if (misses)
            attribute_miss(processor, history, access - 1, miss);
        if (address && is_sampled(processor))
            sample_access(processor, history, access - 1, address, misses);
    }
    uint64_t core = pipeline->retired - start - retiring_part(history->ticks) - waited.sum;
    uint64_t prepaid = MIN(core, processor->prepaid);
    processor->prepaid -= prepaid;
    processor->timed_blocks_left--;
    uint64_t charged = is_warming ? core_part(history->ticks) : core - prepaid;
    processor->amounts[AMOUNT_CORE_CYCLES] += charged;
    if (is_warming) {
        processor->warming_blocks_left--;
        charge_untimed_miss(processor, history, waited.weight);
    } else {
        processor->amounts[AMOUNT_MEMORY_CYCLES] += waited.sum;
        history_learn(processor, history, charged, waited);
    }
    if (!is_attributed)
        return;
    attribute_to_block(processor->attribution, history - processor->blocks, processor->node,
                       retiring_part(history->ticks), charged);
    if (processor->attribution->columns[AMOUNT_MEMORY_CYCLES])
        attribute_waits(processor, block, waits, is_warming ? waited.weight : waited.sum);
}

void time_block(struct processor *processor, struct block_history *history,
                const uint64_t *addresses)
{
    if (attributes(processor))
        run_pipeline(processor, history, addresses, true);
    else
        run_pipeline(processor, history, addresses, false);
}
