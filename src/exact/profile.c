#include "exact/profile.h"

#include "base/scope.h"
#include "exact/arena.h"
#include "exact/calls.h"
#include "exact/charges.h"
#include "exact/responder.h"

#include <string.h>

struct walk {
    const uint8_t *entries;
    size_t offset, size;
    const uint64_t *runs; /* by the block's number, or in an extract by its place */
    size_t run_count, blocks_seen;
    bool is_extract, is_trace_head, continues_trace;
    uint32_t number;
    uint64_t work_counts; /* that are recorded */
    struct exact_block block;
    char command[sizeof((struct arena_task *)0)->command + 1];
    char path[MAX_PATH_SIZE];
};

static void walk_extract(struct walk *walk, const struct exact_engine *engine, uint64_t offset,
                         size_t size)
{
    const uint8_t *slab = arena_checked_slab(engine, offset / SLAB_SIZE);
    size_t runs_start = offset % SLAB_SIZE + size;
    if (!slab || runs_start % sizeof(uint64_t) || runs_start > SLAB_SIZE)
        return;
    walk->entries = slab + offset % SLAB_SIZE;
    walk->size = size;
    walk->runs = (const uint64_t *)(slab + runs_start);
    walk->run_count = (SLAB_SIZE - runs_start) / sizeof(uint64_t);
}

static void walk_slabs(struct walk *walk, const struct exact_engine *engine,
                       const struct arena_task *task)
{
    const struct image_slab *image = arena_checked_slab(engine, task->image_slab);
    const struct thread_slab *thread = arena_checked_slab(engine, task->thread_slab);
    const struct profile_slab *profile =
        image ? arena_checked_slab(engine, image->profile_slab) : NULL;
    if (!thread || !profile)
        return;
    size_t size = profile->size;
    walk->entries = profile->entries;
    walk->size = MIN(size, sizeof profile->entries);
    walk->runs = thread->runs;
    walk->run_count = MAX_RUN_COUNTERS;
}

/* The walk is empty if the task's numbers are no places. */
static void begin_walk(struct walk *walk, const struct exact_engine *engine,
                       const struct arena_task *task)
{
    *walk = (struct walk){.is_extract = task->state == TASK_CLOSED,
                          .work_counts = engine->options.recorded_events & WORK_COUNTS};
    memcpy(walk->command, task->command, sizeof task->command);
    walk->block =
        (struct exact_block){task->pid, task->tid, walk->command, task->image, walk->path};
    if (walk->is_extract)
        walk_extract(walk, engine, task->extract_offset, task->extract_size);
    else
        walk_slabs(walk, engine, task);
}

static void note_mapping(struct walk *walk, const struct block_entry *entry, const void *bytes)
{
    const struct profile_mapping *mapping = bytes;
    size_t path_size = MIN(entry->size - sizeof *mapping, sizeof walk->path - 1);
    memcpy(walk->path, mapping->path, path_size);
    walk->path[path_size] = '\0';
    walk->block.mapping_start = entry->address;
    walk->block.mapping_size = mapping->size;
    walk->block.mapping_offset = mapping->offset;
    walk->block.mapped_ns = mapping->mapped_ns;
}

/* False at the end. */
static bool next_block(struct walk *walk)
{
    while (walk->offset + sizeof(struct block_entry) <= walk->size) {
        const uint8_t *bytes = walk->entries + walk->offset;
        struct block_entry entry;
        memcpy(&entry, bytes, sizeof entry);
        walk->offset += profile_entry_size(entry.size);
        if (walk->offset > walk->size)
            break;
        if (entry.block != PROFILE_MAPPING) {
            size_t place = walk->is_extract ? walk->blocks_seen++ : entry.block;
            if (place >= walk->run_count || entry.block >= MAX_RUN_COUNTERS)
                break;
            walk->number = entry.block;
            walk->block.runs = __atomic_load_n(&walk->runs[place], __ATOMIC_RELAXED);
            walk->block.address = entry.address;
            walk->block.instructions = bytes + sizeof entry;
            walk->block.branch_counts = entry.branch_counts;
            walk->is_trace_head = entry.is_trace_head;
            walk->continues_trace = entry.continues_trace;
            walk->block.work_counts = entry.is_work ? walk->work_counts : 0;
            walk->block.instruction_count = entry.size / exact_instruction_stride(&walk->block);
            return true;
        }
        if (entry.size > sizeof(struct profile_mapping))
            note_mapping(walk, &entry, bytes + sizeof entry);
    }
    return false;
}

static void add_to_balance(const struct exact_engine *engine, int64_t *balance, uint64_t present)
{
    *balance = (int64_t)(*balance + (engine->is_paused ? present : -present));
}

static bool update_balance(const struct exact_engine *engine, const struct arena_task *task,
                           struct pause_balance *balance)
{
    uint64_t totals[TASK_COUNTS];
    arena_read_task(engine, task, totals);
    for (int count = 0; count < TASK_COUNTS; count++)
        add_to_balance(engine, &balance->counts[count], totals[count]);
    if (!engine->options.keeps_profile)
        return true;
    struct walk walk;
    for (begin_walk(&walk, engine, task); next_block(&walk);) {
        if (walk.block.work_counts && walk.number < MAX_BLOCKS) /* it has its block's counter */
            continue;
        int64_t *runs = ARRAY_GROW_TO(&balance->runs, walk.number);
        if (!runs)
            return false;
        add_to_balance(engine, runs, walk.block.runs);
    }
    return true;
}

int exact_enable(struct exact_engine *engine, bool is_on, tly_error *error)
{
    if (EXCHANGE(engine->is_paused, !is_on) == !is_on)
        return 0;
    exact_calls_switch(engine);
    exact_charges_switch(engine);
    bool has_memory = true;
    engine->arena->is_profile_being_read = engine->options.keeps_profile;
    for (size_t i = 0, last = arena_last_task(engine); has_memory && i < last; i++)
        has_memory =
            ARRAY_GROW_TO(&engine->balances, i) &&
            update_balance(engine, &engine->arena->tasks[i + 1], &engine->balances.items[i]);
    engine->arena->is_profile_being_read = false;
    return has_memory ? 0 : FAIL_MEMORY(error);
}

int exact_profile_zero(struct exact_engine *engine, size_t task, tly_error *error)
{
    struct pause_balance *balance = ARRAY_GROW_TO(&engine->balances, task);
    if (!balance)
        return FAIL_MEMORY(error);
    array_free(&balance->runs);
    *balance = (struct pause_balance){0};
    exact_calls_zero(engine, task);
    exact_charges_zero(engine, task);
    return update_balance(engine, &engine->arena->tasks[task + 1], balance) ? 0
                                                                            : FAIL_MEMORY(error);
}

uint64_t exact_while_enabled(const struct exact_engine *engine, uint64_t all, int64_t balance)
{
    uint64_t amount = (engine->is_paused ? 0 : all) + balance;
    /* A signal takes back the run of a block that it cuts short, which may have begun earlier. */
    return (int64_t)amount < 0 ? 0 : amount;
}

static uint64_t runs_while_on(const struct exact_engine *engine, const struct arena_task *task,
                              size_t block, uint64_t all_runs)
{
    size_t index = task - engine->arena->tasks - 1;
    bool is_known =
        index < engine->balances.count && block < engine->balances.items[index].runs.count;
    return exact_while_enabled(engine, all_runs,
                               is_known ? engine->balances.items[index].runs.items[block] : 0);
}

/* The runs of the blocks that follow the walk's in its trace, which all passed through it. */
static uint64_t runs_further_on(const struct exact_engine *engine, const struct arena_task *task,
                                struct walk walk)
{
    uint64_t runs = 0;
    while (next_block(&walk) && walk.continues_trace)
        runs += runs_while_on(engine, task, walk.number, walk.block.runs);
    return runs;
}

int exact_profile_visit_task(const struct exact_engine *engine, size_t number,
                             exact_block_visitor *visit, void *context, tly_error *error)
{
    const struct arena_task *task = &engine->arena->tasks[number + 1];
    if (!engine->options.keeps_profile)
        return 0;
    struct walk walk;
    uint64_t further = 0;
    for (begin_walk(&walk, engine, task); next_block(&walk);) {
        uint64_t own = runs_while_on(engine, task, walk.number, walk.block.runs);
        further = walk.is_trace_head     ? runs_further_on(engine, task, walk)
                  : walk.continues_trace ? further - MIN(own, further)
                                         : 0;
        walk.block.runs = own + further;
        if (walk.block.runs && walk.block.instruction_count)
            TRY(visit(context, &walk.block, error));
    }
    return 0;
}

unsigned exact_instruction_weight(const struct exact_block *block, size_t place, uint64_t counts)
{
    if (block->work_counts) {
        const uint8_t *weights = block->instructions + place * exact_instruction_stride(block) + 1;
        unsigned sum = 0;
        for (counts &= block->work_counts; counts; counts &= counts - 1) {
            uint16_t weight;
            size_t before = recorded_place(block->work_counts, __builtin_ctzll(counts));
            memcpy(&weight, weights + before * sizeof weight, sizeof weight);
            sum += weight;
        }
        return sum;
    }
    uint64_t own = COUNT_BIT(INSTRUCTIONS) |
                   (block->instructions[place] & PROFILE_LOADS ? COUNT_BIT(LOADS) : 0) |
                   (block->instructions[place] & PROFILE_STORES ? COUNT_BIT(STORES) : 0) |
                   (place + 1 == block->instruction_count ? block->branch_counts : 0);
    return __builtin_popcountll(own & counts);
}

int exact_profile_hold(struct exact_engine *engine, size_t *task_count, tly_error *error)
{
    TRY(exact_check_counts(engine, error));
    engine->arena->is_profile_being_read = true;
    *task_count = arena_last_task(engine);
    return engine->code_mappings ? responder_set(engine, REQUEST_FUNCTIONS, NULL, NULL, error) : 0;
}

size_t exact_task_count(const struct exact_engine *engine)
{
    return arena_last_task(engine);
}

bool exact_task_has_ended(const struct exact_engine *engine, size_t task)
{
    return engine->arena->tasks[task + 1].state == TASK_CLOSED;
}

size_t exact_task_giver(const struct exact_engine *engine, size_t task)
{
    size_t giver = engine->arena->tasks[task + 1].tree_giver;
    return giver <= task ? giver - 1 : SIZE_MAX;
}

static void release(const struct exact_engine *engine, struct arena_task *task)
{
    struct walk walk;
    for (begin_walk(&walk, engine, task); next_block(&walk);)
        continue;
    if (walk.is_extract && walk.entries)
        arena_release(walk.entries,
                      walk.size + MIN(walk.blocks_seen, walk.run_count) * sizeof *walk.runs);
    task->extract_offset = 0;
    exact_calls_release(engine, task);
    exact_charges_release(engine, task);
}

void exact_task_release(const struct exact_engine *engine, size_t task)
{
    struct arena_task *tasks = engine->arena->tasks + 1;
    if (tasks[task].has_passed_tree_on)
        return;
    for (size_t each = task; each != SIZE_MAX; each = exact_task_giver(engine, each))
        release(engine, &tasks[each]);
    tasks[task].tree_giver = 0;
}
