#include "translator/instruments/simulation/processor.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/instrument.h"
#include "translator/instruments/simulation/block_history.h"
#include "translator/instruments/simulation/kernel.h"
#include "translator/instruments/simulation/processor_attribution.h"
#include "translator/runtime/own_memory.h"

enum {
    STEADY_STREAK = 300, /* above the longest history, so that the predictor has no more to tell */
    MAX_PREPAID_PENALTIES = 4,
};

void processor_open(struct processor *processor, const struct model *model, unsigned parts)
{
    processor->model = model;
    processor->parts = parts;
    processor->return_stack_entries = model->return_stack_entries;
    processor->previous = processor->blocks =
        reserve(MAX_SIMULATED_BLOCKS * sizeof *processor->blocks);
    processor->waited_share = (struct running_mean){TICKS_PER_CYCLE, 2 * TICKS_PER_CYCLE};
    caches_open(&processor->caches, model);
    predictor_open(&processor->predictor, model);
    pipeline_restart(&processor->pipeline, model);
}

void processor_close(struct processor *processor)
{
    release(processor->blocks, MAX_SIMULATED_BLOCKS * sizeof *processor->blocks);
    caches_close(&processor->caches);
    predictor_close(&processor->predictor);
}

static void publish(struct processor *processor)
{
    uint64_t *published = processor->thread->slab->amounts[processor->version];
    for (int i = AMOUNT_FIRST_SIMULATED; i < AMOUNT_COUNT; i++) {
        uint64_t amount = EXCHANGE(processor->amounts[i], 0);
        if (i <= AMOUNT_KERNEL_CYCLES) {
            uint8_t *spare =
                &processor->spare_ticks->of[processor->version][i - AMOUNT_FIRST_SIMULATED];
            amount += *spare;
            *spare = amount % TICKS_PER_CYCLE;
            amount /= TICKS_PER_CYCLE;
        }
        published[i] += amount;
        processor->attributed[i] = 0;
    }
}

static void set_version(struct processor *processor, enum version version)
{
    if (version != processor->version)
        publish(processor);
    processor->version = version;
}

/* Branches */

static void charge_penalty(struct processor *processor, enum engine_amount amount, uint64_t ticks)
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

/* A branch that is new is predicted not to be taken. */
__attribute__((noinline)) static void predict(struct processor *processor,
                                              struct block_history *history, uint32_t successor)
{
    const struct simulated_block *block = block_of(processor, history);
    struct branch_habit *habit = &history->habit;
    uint32_t next = processor->blocks[successor].name;
    bool is_predicted;
    if (habit->usual) {
        is_predicted =
            predictor_update(&processor->predictor, habit, mix_bits(block->address), next);
    } else {
        is_predicted = simulated_blocks[successor].address == block->address + block->size;
        *habit = (struct branch_habit){next, STEADY_STREAK};
    }
    history->steady_successor = habit->streak >= STEADY_STREAK ? successor : 0;
    if (!is_predicted)
        mispredict(processor, history,
                   is_indirect(block->kind) ? AMOUNT_INDIRECT_MISSES : AMOUNT_CONDITIONAL_MISSES);
}

/* A return is mispredicted once deeper calls have pushed its address out of the return stack. */
static inline int follow_calls(struct processor *processor, const struct block_history *history,
                               int depth)
{
    depth += history->call_depth_change;
    if (__builtin_expect((unsigned)depth <= processor->return_stack_entries, 1))
        return depth;
    if (depth < 0)
        mispredict(processor, history, AMOUNT_RETURN_MISSES);
    return depth - history->call_depth_change;
}

/* Memory */

enum access_kind {
    FETCH,
    LOAD,
    STORE,
    PREFETCH
};

/* Returns what it would cost if nothing overlapped with it. */
static uint64_t count_miss(struct processor *processor, struct miss miss, enum access_kind kind,
                           uint64_t line)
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
    amounts[AMOUNT_KERNEL_CYCLES] +=
        kernel_touch_cost(model, line * model->line_size, kind == STORE);
    const struct operation_cost *level = &model->levels[miss.level];
    return miss.was_prefetched ? level->interval
                               : level->latency + (miss.walks_page_table ? model->page_walk : 0);
}

/* The front end runs ahead along the predicted path, and so hides most of a fetch's latency. */
__attribute__((noinline)) static void fetch(struct processor *processor,
                                            const struct block_history *history)
{
    enum {
        FETCHES_AT_ONCE = 4
    };
    const struct model *model = processor->model;
    const struct simulated_block *block = block_of(processor, history);
    struct caches *caches = &processor->caches;
    for (uint64_t line = block->address / model->line_size;
         line <= (block->address + block->size - 1) / model->line_size; line++) {
        if (first_level_use(caches->l1i.last_use, line, caches->now))
            continue;
        uint64_t ticks =
            count_miss(processor, caches_fetch(caches, line), FETCH, line) / FETCHES_AT_ONCE;
        charge_penalty(processor, AMOUNT_FRONTEND_CYCLES, ticks);
        processor->pipeline.entered += processor->timed_blocks_left ? ticks : 0;
        if (attributes(processor))
            attribute_counts(
                processor, simulated_location(
                               block, simulated_place_of_address(block, line * model->line_size)));
    }
}

/* Returns as count_miss does. */
static uint64_t miss_data(struct processor *processor, const struct block_history *history,
                          size_t access, uint64_t line, struct miss *miss)
{
    bool is_store = block_of(processor, history)->store_mask >> access & 1;
    *miss = caches_access(&processor->caches, processor->model, line,
                          block_of(processor, history)->address + access);
    return count_miss(processor, *miss, is_store ? STORE : LOAD, line);
}

/* Timing */

static inline __attribute__((always_inline)) void time_block(struct processor *processor,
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
            operation->is_logged && !first_level_use(caches->l1d.last_use, line, caches->now += 2);
        uint64_t latency = misses ? miss_data(processor, history, access - 1, line, &miss) : 0;
        uint64_t wait = pipeline_run(pipeline, model, operation, address, misses ? &miss : NULL);
        waited.weight += latency;
        waited.sum += wait;
        if (!is_attributed)
            continue;
        waits[i] = is_warming ? latency : wait;
        if (misses)
            attribute_miss(processor, history, access - 1, miss);
        if (operation->is_logged && is_sampled(processor))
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
    attribute_waits(processor, block, waits, is_warming ? waited.weight : waited.sum);
}

/* The log */

__attribute__((noinline)) static void miss_untimed(struct processor *processor,
                                                   const struct block_history *history,
                                                   const uint64_t *first, const uint64_t *address)
{
    struct miss miss;
    uint64_t line = *address >> __builtin_ctz(processor->model->line_size);
    charge_untimed_miss(processor, history,
                        miss_data(processor, history, address - first, line, &miss));
    if (attributes(processor))
        attribute_miss(processor, history, address - first, miss);
}

/* Returns at the end, or at a block that is new, is to be timed, or is of the other version. This
 * is where the time goes, so it is compiled apart for the usual line size. */
static inline __attribute__((always_inline)) const uint64_t *
run_untimed(struct processor *processor, const uint64_t *log, const uint64_t *end,
            unsigned line_bits, bool has_nodes)
{
    struct block_history *const blocks = processor->blocks, *previous = processor->previous;
    uint32_t *const data = processor->caches.l1d.last_use;
    int depth = processor->return_stack_depth;
    uint32_t now = processor->caches.now;
    uint64_t ticks = 0;
    while (log < end) {
        const uint64_t *entry = log;
        uint64_t number = *entry >> 1;
        struct block_history *history = &blocks[number];
        if (__builtin_expect(history->credit <= 0 || (*entry & 1) != processor->version, 0))
            break;
        history->credit--;
        if ((number ^ previous->steady_successor) & previous->successor_mask)
            predict(processor, previous, number);
        previous = history;
        if (has_nodes)
            processor->node = (struct call_node *)entry[1];
        if (has_nodes && attributes(processor))
            attribute_to_block(processor->attribution, number, processor->node,
                               retiring_part(history->ticks), core_part(history->ticks));
        depth = follow_calls(processor, history, depth);
        ticks += history->ticks;
        log += 1 + has_nodes;
        if (!line_bits)
            continue;
        /* It is not read back, which would take longer than all the rest. */
        processor->caches.now = now += 2;
        if (__builtin_expect(*history->first_line & *history->last_line, 1))
            *history->first_line = *history->last_line = now;
        else
            fetch(processor, history);
        for (unsigned left = history->access_count; left; left--, log++) {
            bool misses = !first_level_use(data, *log >> line_bits, now);
            if (misses)
                miss_untimed(processor, history, entry + 1 + has_nodes, log);
            if (has_nodes && attributes(processor) && is_sampled(processor))
                sample_access(processor, history, log - entry - 2, *log, misses);
        }
    }
    processor->previous = previous;
    processor->return_stack_depth = depth;
    processor->amounts[AMOUNT_RETIRING_CYCLES] += retiring_part(ticks);
    processor->amounts[AMOUNT_CORE_CYCLES] += core_part(ticks);
    return log;
}

__attribute__((noinline)) static const uint64_t *run_with_nodes(struct processor *processor,
                                                                const uint64_t *log,
                                                                const uint64_t *end,
                                                                unsigned line_bits)
{
    return run_untimed(processor, log, end, line_bits, true);
}

__attribute__((noinline)) static const uint64_t *run_fast(struct processor *processor,
                                                          const uint64_t *log, const uint64_t *end)
{
    unsigned line_bits =
        processor->parts & SIMULATES_CACHES ? __builtin_ctz(processor->model->line_size) : 0;
    if (processor->attribution)
        return run_with_nodes(processor, log, end, line_bits);
    return line_bits == 6 ? run_untimed(processor, log, end, 6, false)
                          : run_untimed(processor, log, end, line_bits, false);
}

static const uint64_t *run_timed(struct processor *processor, struct block_history *history,
                                 const uint64_t *log)
{
    uint32_t number = history - processor->blocks;
    history->credit--;
    if ((number ^ processor->previous->steady_successor) & processor->previous->successor_mask)
        predict(processor, processor->previous, number);
    if (processor->attribution)
        processor->node = (struct call_node *)*++log;
    processor->amounts[AMOUNT_RETIRING_CYCLES] += retiring_part(history->ticks);
    processor->caches.now += 2;
    if (*history->first_line & *history->last_line)
        *history->first_line = *history->last_line = processor->caches.now;
    else
        fetch(processor, history);
    if (attributes(processor))
        time_block(processor, history, log + 1, true);
    else
        time_block(processor, history, log + 1, false);
    processor->return_stack_depth = follow_calls(processor, history, processor->return_stack_depth);
    processor->previous = history;
    return log + 1 + history->access_count;
}

void processor_run(struct processor *processor, const uint64_t *log, const uint64_t *end)
{
    while (log < end) {
        struct block_history *history = &processor->blocks[*log >> 1];
        set_version(processor, *log & 1);
        if (!history->first_line)
            history_meet(processor, history);
        if (history->credit <= 0)
            history_renew_credit(processor, history);
        log = processor->timed_blocks_left ? run_timed(processor, history, log)
                                           : run_fast(processor, log, end);
    }
    publish(processor);
}

/* Each line is one access. */
static uint64_t run_range(struct processor *processor, uint64_t start, uint64_t size,
                          enum access_kind kind, uint64_t location)
{
    const struct model *model = processor->model;
    struct caches *caches = &processor->caches;
    uint64_t ticks = 0, end = size ? (start + size - 1) / model->line_size + 1 : 0;
    for (uint64_t line = start / model->line_size; line < end; line++) {
        bool misses = !first_level_use(caches->l1d.last_use, line, caches->now += 2);
        if (misses) {
            processor->last_miss = caches_access(caches, model, line, kind);
            ticks += count_miss(processor, processor->last_miss, kind, line);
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

void processor_run_string(struct processor *processor, const uint64_t *entry, enum version version,
                          uint64_t source, uint64_t source_size, uint64_t target,
                          uint64_t target_size)
{
    set_version(processor, version);
    uint64_t core =
        MAX(source_size, target_size) * TICKS_PER_CYCLE / processor->model->string_bytes_per_cycle;
    uint64_t location =
        last_location(processor, entry ? &processor->blocks[*entry >> 1] : processor->previous);
    uint64_t memory = run_range(processor, source, source_size, LOAD, location) +
                      run_range(processor, target, target_size, STORE, location);
    processor->amounts[AMOUNT_CORE_CYCLES] += core;
    processor->amounts[AMOUNT_MEMORY_CYCLES] += memory - MIN(memory, core);
    if (attributes(processor)) {
        struct call_node *before = processor->node;
        processor->node = entry ? (struct call_node *)entry[1] : before;
        attribute_to_instruction(processor->attribution, location, processor->node,
                                 AMOUNT_CORE_CYCLES, core);
        attribute_counts(processor, location);
        processor->node = before;
    }
    publish(processor);
}

void processor_run_kernel(struct processor *processor, uint64_t ticks)
{
    set_version(processor, instruments_version(processor->thread));
    processor->amounts[AMOUNT_KERNEL_CYCLES] += ticks;
    if (attributes(processor))
        attribute_counts(processor, last_location(processor, processor->previous));
    publish(processor);
}
