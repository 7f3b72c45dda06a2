#include "translator/instruments/simulation/processor.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/instruments/simulation/processor_attribution.h"
#include "translator/instruments/simulation/processor_branches.h"
#include "translator/instruments/simulation/processor_hits.h"
#include "translator/instruments/simulation/processor_memory.h"
#include "translator/instruments/simulation/processor_timing.h"
#include "translator/runtime/own_memory.h"

#include <sys/mman.h>

static size_t size_of(const struct model *model)
{
    return sizeof(struct processor) + caches_way_count(model) * sizeof(union way);
}

static struct processor *begin(struct processor *processor, const struct model *model,
                               unsigned parts)
{
    processor->model = model;
    processor->parts = parts;
    processor->previous = processor->blocks;
    processor->branches_end = processor->branches;
    processor->return_stack_entries = model->return_stack_entries;
    processor->waited_share = (struct running_mean){TICKS_PER_CYCLE, 2 * TICKS_PER_CYCLE};
    caches_open(&processor->caches, model, processor->ways);
    predictor_open(&processor->predictor, model);
    pipeline_restart(&processor->pipeline, model);
    history_begin(processor);
    return processor;
}

struct processor *processor_open(const struct model *model, unsigned parts)
{
    struct processor *processor = reserve(size_of(model));
    /* Its tables are sparse, so huge pages would cost each thread tens of megabytes. */
    SYSTEM(madvise, processor, size_of(model), MADV_NOHUGEPAGE);
    return begin(processor, model, parts);
}

void processor_restart(struct processor *processor)
{
    const struct model *model = processor->model;
    unsigned parts = processor->parts;
    uint64_t location = last_location(processor, processor->previous);
    SYSTEM(madvise, processor, size_of(model), MADV_DONTNEED);
    begin(processor, model, parts)->first_location = location;
}

void processor_close(struct processor *processor)
{
    release(processor, size_of(processor->model));
}

static void publish(struct processor *processor)
{
    predict_branches(processor);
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

/* Queues the branch that has led to this block. */
static void queue_branch(struct processor *processor, struct block_history *history)
{
    bool is_surprise = surprises(processor->previous, history);
    *processor->branches_end = (struct queued_branch){processor->previous, history};
    processor->branch_nodes[processor->branches_end - processor->branches] = processor->node;
    processor->branches_end += processor->previous->queued_bytes || is_surprise;
    if (SELDOM(is_surprise || processor->timed_blocks_left))
        predict_branches(processor);
}

/* Does all that any block may need. */
static const uint64_t *run_block(struct processor *processor, const uint64_t *entry)
{
    struct block_history *history = &processor->blocks[logged_number(entry)];
    set_version(processor, *entry >> LOG_VERSION_SHIFT & 1);
    if (SELDOM(history->credit <= 0)) {
        predict_branches(processor);
        if (!history->name)
            history_meet(processor, history);
        else
            history_renew_credit(processor, history);
    }
    history->credit--;
    queue_branch(processor, history);
    const uint64_t *addresses = entry + 1;
    if (processor->attribution)
        processor->node = (struct call_node *)*addresses++;
    processor->amounts[AMOUNT_RETIRING_CYCLES] += retiring_part(history->ticks);
    if (processor->parts & SIMULATES_CACHES &&
        !hits_code(&processor->caches, history, ++processor->caches.now))
        fetch(processor, history);
    if (!processor->timed_blocks_left)
        charge_block(processor, history, addresses, next_entry(entry));
    else
        time_block(processor, history, addresses);
    processor->return_stack_depth += history->call_depth_change;
    if (SELDOM(processor->return_stack_depth > processor->return_stack_entries))
        overflow_return_stack(processor, history);
    processor->previous = history;
    return next_entry(entry);
}

void processor_run(struct processor *processor, const uint64_t *log, const uint64_t *end)
{
    hit_loop *run_hits = hit_loop_for(processor);
    while (log < end) {
        const uint64_t *stop = MIN(end, log + WORDS_AT_ONCE);
        while (log < stop) {
            if (run_hits && !processor->timed_blocks_left)
                log = run_hits(processor, log, stop);
            if (log < stop)
                log = run_block(processor, log);
        }
        predict_branches(processor);
    }
    publish(processor);
}

void processor_run_string(struct processor *processor, const uint64_t *entry, enum version version,
                          const struct watched_range ranges[2])
{
    set_version(processor, version);
    uint64_t core = MAX(ranges[0].size, ranges[1].size) * TICKS_PER_CYCLE /
                    processor->model->string_bytes_per_cycle;
    uint64_t location = last_location(processor, entry ? &processor->blocks[logged_number(entry)]
                                                       : processor->previous);
    uint64_t memory = access_range(processor, &ranges[0], location);
    memory += access_range(processor, &ranges[1], location);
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
