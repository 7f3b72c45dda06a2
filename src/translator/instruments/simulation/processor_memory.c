#include "translator/instruments/simulation/processor_memory.h"

#include "base/array.h"
#include "translator/instruments/simulation/pages.h"
#include "translator/instruments/simulation/processor_attribution.h"
#include "translator/instruments/simulation/processor_branches.h"

/* In the order of their amounts. */
enum access_kind {
    FETCH,
    LOAD,
    STORE,
    PREFETCH
};

static inline uint64_t count_miss(struct processor *processor, struct miss miss,
                                  enum access_kind kind, uint64_t line, bool writes)
{
    const struct model *model = processor->model;
    uint64_t *amounts = processor->amounts;
    enum access_kind below = miss.was_prefetched ? PREFETCH : kind;
    amounts[AMOUNT_L1_FETCH_MISSES + kind]++;
    amounts[AMOUNT_PREFETCHES] += miss.was_prefetched;
    amounts[AMOUNT_L2_FETCH_MISSES + below] += miss.level > LEVEL_L2;
    amounts[AMOUNT_LLC_FETCH_MISSES + below] += miss.level > LEVEL_LLC;
    amounts[kind == STORE ? AMOUNT_TLB_STORE_MISSES : AMOUNT_TLB_LOAD_MISSES] +=
        miss.walks_page_table;
    amounts[AMOUNT_KERNEL_CYCLES] += pages_touch_cost(model, line * model->line_size, writes);
    const struct operation_cost *level = &model->levels[miss.level];
    return miss.was_prefetched ? level->interval
                               : level->latency + (miss.walks_page_table ? model->page_walk : 0);
}

/* The front end runs ahead along the predicted path, and so hides most of a fetch's latency. */
void fetch(struct processor *processor, const struct block_history *history)
{
    enum {
        FETCHES_AT_ONCE = 4
    };
    const struct model *model = processor->model;
    const struct simulated_block *block = block_of(processor, history);
    struct caches *caches = &processor->caches;
    unsigned line_bits = __builtin_ctz(model->line_size);
    for (uint64_t line = block->address >> line_bits;
         line <= (block->address + block->size - 1) >> line_bits; line++) {
        if (first_level_use(&caches->l1i, line % TABLE_LINES, caches->now))
            continue;
        uint64_t ticks =
            count_miss(processor, caches_fetch(caches, line), FETCH, line, false) / FETCHES_AT_ONCE;
        charge_penalty(processor, AMOUNT_FRONTEND_CYCLES, ticks);
        processor->pipeline.entered += processor->timed_blocks_left ? ticks : 0;
        if (attributes(processor))
            attribute_counts(
                processor, simulated_location(
                               block, simulated_place_of_address(block, line * model->line_size)));
    }
}

uint64_t miss_data(struct processor *processor, const struct block_history *history, size_t access,
                   uint64_t line, struct miss *miss)
{
    const struct simulated_block *block = block_of(processor, history);
    bool is_store = block->store_mask >> access & 1;
    *miss = caches_access(&processor->caches, processor->model, line, block->address + access);
    return count_miss(processor, *miss, is_store ? STORE : LOAD, line,
                      block->write_mask >> access & 1);
}

void charge_block(struct processor *processor, const struct block_history *history,
                  const uint64_t *first, const uint64_t *end)
{
    struct caches *caches = &processor->caches;
    unsigned line_bits = __builtin_ctz(processor->model->line_size);
    processor->amounts[AMOUNT_CORE_CYCLES] += core_part(history->ticks);
    if (attributes(processor))
        attribute_to_block(processor->attribution, history - processor->blocks, processor->node,
                           retiring_part(history->ticks), core_part(history->ticks));
    for (const uint64_t *address = first; address < end; address++) {
        uint64_t line = *address >> line_bits;
        bool misses = !first_level_use(&caches->l1d, line % TABLE_LINES, caches->now);
        if (misses) {
            struct miss miss;
            charge_untimed_miss(processor, history,
                                miss_data(processor, history, address - first, line, &miss));
            if (attributes(processor))
                attribute_miss(processor, history, address - first, miss);
        }
        /* A lane that is masked off has no address. */
        if (attributes(processor) && *address && is_sampled(processor))
            sample_access(processor, history, address - first, *address, misses);
    }
}

uint64_t access_range(struct processor *processor, const struct watched_range *range,
                      uint64_t location)
{
    const struct model *model = processor->model;
    struct caches *caches = &processor->caches;
    enum access_kind kind = range->access & ACCESS_WRITE ? STORE : LOAD;
    uint64_t start = range->start, size = range->size;
    uint64_t ticks = 0, end = size ? (start + size - 1) / model->line_size + 1 : 0;
    for (uint64_t line = start / model->line_size; line < end; line++) {
        bool misses = !first_level_use(&caches->l1d, line % TABLE_LINES, ++caches->now);
        if (misses) {
            processor->last_miss = caches_access(caches, model, line, kind);
            ticks += count_miss(processor, processor->last_miss, kind, line, kind == STORE);
        }
        if (attributes(processor) && is_sampled(processor))
            sample_with_level(
                processor,
                (struct sampled_access){.loads = kind == LOAD,
                                        .stores = kind == STORE,
                                        .location = location,
                                        .address = MAX(line * model->line_size, start)},
                misses);
    }
    return ticks;
}
