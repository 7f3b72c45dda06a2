#include "translator/instruments/simulation/attribution.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/tasks.h"
#include "translator/instruments/simulation/data_mappings.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/own_memory.h"

#include <sys/mman.h>

enum {
    FIRST_CHUNK_BYTES = 16 << 10,
    MAX_CHUNK_BYTES = 1 << 20,
    FIRST_INDEX_SIZE = 1 << 11,
};

static const enum engine_amount shared_amounts[SHARED_COUNTS] = {AMOUNT_RETIRING_CYCLES,
                                                                 AMOUNT_CORE_CYCLES};

/* The distance varies around the period, or a loop could have the same access sampled each time. */
static void choose_next_sample(struct attribution *attribution)
{
    uint64_t period = arena->access_period;
    attribution->accesses_to_sample =
        period ? period - period / 2 + random_below(&attribution->random_state, period / 2 * 2 + 1)
               : UINT64_MAX;
}

void attribution_close(struct attribution *attribution)
{
    if (!attribution->thread)
        return;
    release(attribution->blocks, MAX_SIMULATED_BLOCKS * sizeof *attribution->blocks);
    release(attribution->index, attribution->index_size * sizeof(struct charge *));
}

void attribution_open(struct attribution *attribution, const struct thread *thread,
                      const struct model *model)
{
    attribution_close(attribution);
    uint64_t recorded = arena->recorded_events;
    uint64_t shared = AMOUNT_BIT(RETIRING_CYCLES) | AMOUNT_BIT(CORE_CYCLES);
    *attribution = (struct attribution){
        thread,
        model,
        (recorded & ~shared) >> ENGINE_COUNTS,
        recorded & shared,
        .blocks = reserve(MAX_SIMULATED_BLOCKS * sizeof *attribution->blocks),
        .relocations = simulated_block_relocations,
        .index = reserve(FIRST_INDEX_SIZE * sizeof(struct charge *)),
        .index_size = FIRST_INDEX_SIZE,
    };
    for (int amount = 0; amount < AMOUNT_COUNT; amount++)
        if (recorded >> (ENGINE_COUNTS + amount) & 1)
            attribution->columns[amount] = 1 + recorded_place(recorded, ENGINE_COUNTS + amount);
    choose_next_sample(attribution);
}

void attribution_resume(struct attribution *attribution, const struct thread *thread)
{
    if (attribution->thread != thread)
        attribution_open(attribution, thread, attribution->model);
    uint32_t relocations = simulated_block_relocations;
    if (EXCHANGE(attribution->relocations, relocations) != relocations)
        SYSTEM(madvise, attribution->blocks, MAX_SIMULATED_BLOCKS * sizeof *attribution->blocks,
               MADV_DONTNEED);
}

/* The runner sees it once it has been committed. */
static void *begin_entry(struct attribution *attribution, size_t size)
{
    struct charge_chunk *chunk = attribution->chunk;
    if (!chunk || chunk->size + size > chunk->capacity) {
        struct arena_task *task = attribution->thread->task;
        size_t capacity = chunk ? MIN(chunk->capacity * 2, MAX_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
        uint64_t offset = extract_take(sizeof *chunk + capacity);
        chunk = attribution->chunk = (struct charge_chunk *)((char *)arena + offset);
        *chunk = (struct charge_chunk){task->charges_offset, .capacity = capacity};
        __atomic_store_n(&task->charges_offset, offset, __ATOMIC_RELEASE);
    }
    return chunk->entries + chunk->size;
}

static void commit_entry(struct attribution *attribution, const struct charge_entry *entry)
{
    struct charge_chunk *chunk = attribution->chunk;
    atomic_store_explicit(&chunk->size, chunk->size + entry->size, memory_order_release);
}

void attribution_add_sample(struct attribution *attribution, struct sampled_access access)
{
    access.entry = (struct charge_entry){sizeof access, ENTRY_ACCESS};
    access.mappings_offset = newest_data_mapping;
    *(struct sampled_access *)begin_entry(attribution, sizeof access) = access;
    commit_entry(attribution, &access.entry);
    choose_next_sample(attribution);
}

static struct charge **slot_of(const struct attribution *attribution, const struct charge *wanted)
{
    for (uint64_t hash = mix_bits(wanted->location * MOST_ENGINE_COUNTS + wanted->count);; hash++) {
        struct charge **slot = &attribution->index[hash & (attribution->index_size - 1)];
        if (!*slot || ((*slot)->location == wanted->location && (*slot)->count == wanted->count &&
                       (*slot)->block == wanted->block))
            return slot;
    }
}

static void grow_index(struct attribution *attribution)
{
    size_t size = attribution->index_size;
    struct charge **former = attribution->index;
    attribution->index_size *= 4;
    attribution->index = reserve(attribution->index_size * sizeof(struct charge *));
    for (size_t i = 0; i < size; i++)
        if (former[i])
            *slot_of(attribution, former[i]) = former[i];
    release(former, size * sizeof(struct charge *));
}

/* Each place in the pipeline retires alike. The cycles that are lost in the core go by how long
 * each instruction keeps its dependants or its unit waiting. */
static uint8_t weight_of(const struct model *model, const struct operation *operation, int count)
{
    if (count == ENGINE_COUNTS + AMOUNT_RETIRING_CYCLES)
        return !operation->is_fused;
    const struct operation_cost *cost = &model->costs[operation->class];
    uint64_t ticks = MAX(cost->latency, cost->interval) +
                     (operation->loads ? model->levels[LEVEL_L1].latency : 0);
    return MIN(MAX(ticks / TICKS_PER_CYCLE, 1), UINT8_MAX);
}

static struct charge *charge_for(struct attribution *attribution, struct charge *wanted)
{
    struct charge **slot = slot_of(attribution, wanted), *charge = *slot;
    if (charge)
        return charge;
    const struct simulated_block *block = &simulated_blocks[wanted->block];
    wanted->share_count = wanted->block ? block->count : 0;
    wanted->entry.size =
        round_up(offsetof(struct charge, shares) + wanted->share_count * sizeof *wanted->shares, 8);
    charge = *slot = begin_entry(attribution, wanted->entry.size);
    *charge = *wanted;
    for (size_t i = 0; i < wanted->share_count; i++)
        charge->shares[i] = (struct charge_share){
            block->operations[i].length,
            weight_of(attribution->model, &block->operations[i], wanted->count)};
    commit_entry(attribution, &charge->entry);
    if (++attribution->index_count * 2 > attribution->index_size)
        grow_index(attribution);
    return charge;
}

void attribute_to_instruction(struct attribution *attribution, uint64_t location,
                              struct call_node *node, enum engine_amount amount, uint64_t value)
{
    if (!value || !attribution->columns[amount])
        return;
    node->columns[attribution->columns[amount]] += value;
    charge_for(attribution, &(struct charge){.count = ENGINE_COUNTS + amount, .location = location})
        ->amount += value;
}

void attribution_meet_block(struct attribution *attribution, uint32_t number,
                            uint64_t *amounts[SHARED_COUNTS])
{
    for (int i = 0; i < SHARED_COUNTS; i++) {
        struct charge wanted = {.count = ENGINE_COUNTS + shared_amounts[i],
                                .location = simulated_location(&simulated_blocks[number], 0),
                                .block = number};
        amounts[i] = attribution->columns[shared_amounts[i]]
                         ? &charge_for(attribution, &wanted)->amount
                         : &attribution->unwanted;
    }
}
