#include "translator/instruments/simulation/pipeline.h"

#include "base/array.h"

#define FAR_FROM_ALL_ADDRESSES (1ULL << 62)

enum {
    PORT_BYTES = 32,
    STORE_WORD = 4 /* bytes */
};

static const uint8_t units[CLASS_COUNT] = {
#define CLASS_UNIT(name, text, unit) UNIT_##unit,
    OPERATION_CLASSES(CLASS_UNIT)};

static uint64_t later(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

void pipeline_restart(struct pipeline *pipeline, const struct model *model)
{
    pipeline->ticks_per_slot = TICKS_PER_CYCLE / model->width;
    pipeline->entered = pipeline->retired;
    pipeline->stack_pointer = FAR_FROM_ALL_ADDRESSES;
}

void pipeline_mispredict(struct pipeline *pipeline, const struct model *model)
{
    pipeline->entered = later(pipeline->entered, pipeline->finished + model->misprediction);
}

void pipeline_take_branch(struct pipeline *pipeline, const struct model *model,
                          enum instruction_kind kind)
{
    uint32_t interval = model->taken_branch << (kind == KIND_CALL || is_indirect(kind));
    pipeline->entered = pipeline->last_taken_branch =
        later(pipeline->entered, pipeline->last_taken_branch + interval);
}

/* An instruction that waits for its inputs leaves the unit to younger ones. So a unit limits only
 * how many can pass, counted from when they entered. Returns the earliest start. */
static uint64_t occupy(uint64_t *free, uint64_t entered, uint32_t interval)
{
    uint64_t start = later(*free, entered);
    *free = start + interval;
    return start;
}

/* Returns when the line arrives. `start` becomes when the request could be sent. */
static uint64_t request_line(struct pipeline *pipeline, const struct model *model, uint64_t line,
                             const struct miss *miss, uint64_t *start)
{
    const struct operation_cost *level = &model->levels[miss->level];
    uint64_t streamed =
        occupy(&pipeline->level_free[miss->level], pipeline->entered, level->interval);
    uint64_t *set = &pipeline->set_free[line % LENGTH_OF(pipeline->set_free)];
    streamed =
        later(streamed, occupy(set, pipeline->entered, level->latency / model->misses_per_set));
    if (miss->was_prefetched)
        return (*start = later(*start, streamed)) + model->levels[LEVEL_L1].latency;
    uint64_t *buffer = &pipeline->misses[pipeline->next_miss];
    if (++pipeline->next_miss >= model->outstanding_misses)
        pipeline->next_miss = 0;
    *start = later(later(*start, *buffer), streamed);
    return *buffer = *start + level->latency + (miss->walks_page_table ? model->page_walk : 0);
}

static uint8_t slot_of(uint64_t place)
{
    return place ^ place >> 8;
}

/* Returns when a load has its data, if the cache would give it at `done`. A store passes on its
 * data only if it has all that the load wants. Otherwise the load waits until that is in the cache.
 */
static uint64_t await_stores(const struct pipeline *pipeline, const struct model *model,
                             const struct operation *operation, uint64_t address, uint64_t start,
                             uint64_t done)
{
    uint64_t end = address + (1 << operation->size_bits);
    const struct recent_store *whole = NULL;
    for (uint64_t word = address / STORE_WORD; word * STORE_WORD < end; word++) {
        const struct recent_store *store = &pipeline->stores[slot_of(word)];
        if (store->start <= address && end <= store->end)
            whole = store;
        else if (store->start < end && address < store->end && store->retired >= start)
            return later(done, store->retired + model->failed_forwarding);
    }
    if (!whole)
        return done;
    /* Only general registers are passed from a store to a load by renaming. */
    uint64_t forwarded = whole->ready + model->store.latency;
    return operation->is_vector ? later(done, forwarded + model->levels[LEVEL_L1].latency)
                                : later(start, forwarded);
}

static void note_store(struct pipeline *pipeline, struct recent_store store)
{
    for (uint64_t word = store.start / STORE_WORD; word * STORE_WORD < store.end; word++)
        pipeline->stores[slot_of(word)] = store;
}

/* Returns when a load has its data, or when a store or a prefetch may retire. */
static uint64_t access_memory(struct pipeline *pipeline, const struct model *model,
                              const struct operation *operation, uint64_t address,
                              const struct miss *miss)
{
    uint64_t start = later(pipeline->ready[operation->address_sources[0]],
                           pipeline->ready[operation->address_sources[1]]);
    start = later(start, pipeline->entered);
    /* An access takes a turn for each 32 bytes, and twice as many if it straddles two lines. */
    uint32_t size = 1 << operation->size_bits, turns = MAX(size / PORT_BYTES, 1);
    turns <<= operation->is_logged && (address & (model->line_size - 1)) + size > model->line_size;
    if (operation->stores)
        start = later(
            start, occupy(&pipeline->store_free, pipeline->entered, model->store.interval * turns));
    uint64_t line = address >> __builtin_ctz(model->line_size);
    struct arrival *filling = &pipeline->lines[slot_of(line)];
    if (miss)
        *filling = (struct arrival){line, request_line(pipeline, model, line, miss, &start)};
    if (!operation->loads)
        return start;
    const struct operation_cost *l1 = &model->levels[LEVEL_L1];
    start = later(start,
                  occupy(&pipeline->level_free[LEVEL_L1], pipeline->entered, l1->interval * turns));
    uint64_t done = later(start + l1->latency, filling->place == line ? filling->time : 0);
    if (address)
        done = await_stores(pipeline, model, operation, address, start, done);
    return done + (operation->is_vector ? model->vector_load_latency : 0);
}

uint64_t pipeline_run(struct pipeline *pipeline, const struct model *model,
                      const struct operation *operation, uint64_t address, const struct miss *miss)
{
    uint32_t slot = operation->is_fused ? 0 : pipeline->ticks_per_slot;
    uint64_t *place = &pipeline->window[pipeline->next_in_window];
    if (++pipeline->next_in_window >= model->window)
        pipeline->next_in_window = 0;
    pipeline->entered = later(pipeline->entered + slot, *place);

    uint64_t *ready = pipeline->ready;
    uint64_t start = later(later(ready[operation->sources[0]], ready[operation->sources[1]]),
                           ready[operation->sources[2]]);
    if (operation->is_near_stack)
        address = pipeline->stack_pointer + operation->stack_offset;
    if (operation->is_in_tls)
        address = FAR_FROM_ALL_ADDRESSES / 2 + operation->stack_offset;
    pipeline->stack_pointer += operation->stack_change;
    uint64_t accessed = operation->loads || operation->stores || miss
                            ? access_memory(pipeline, model, operation, address, miss)
                            : 0;
    if (operation->loads)
        start = later(start, accessed);
    const struct operation_cost *cost = &model->costs[operation->class];
    enum execution_unit unit = units[operation->class];
    start = later(start, occupy(&pipeline->unit_free[unit], pipeline->entered, cost->interval));
    if (unit == UNIT_MICROCODE)
        pipeline->entered = later(pipeline->entered, pipeline->unit_free[unit] - slot);
    uint64_t finished = pipeline->finished = start + cost->latency;
    ready[operation->targets[0]] = ready[operation->targets[1]] = finished;

    uint64_t unhindered = pipeline->retired + slot;
    *place = pipeline->retired = later(later(unhindered, accessed), finished);
    if (operation->stores)
        note_store(pipeline, (struct recent_store){address, address + (1 << operation->size_bits),
                                                   finished, pipeline->retired});
    return miss && accessed > unhindered ? accessed - unhindered : 0;
}
