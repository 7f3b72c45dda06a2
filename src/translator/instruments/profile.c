/* Describing each block to the runner, so that its runs become a profile. exact/protocol.h has the
 * form. */
#include "translator/instruments/profile.h"

#include "translator/core/instrument.h"
#include "translator/core/tasks.h"
#include "translator/instruments/counting.h"
#include "translator/runtime/arena.h"

static bool start(void)
{
    return arena->keeps_profile;
}

static void *add_profile_entry(struct cache *cache, struct block_entry entry)
{
    struct profile_slab *profile = arena_slab(arena, cache->image->profile_slab);
    /* With its counts, all of it must fit a slab for task_closing. */
    cache->wants_flush |= profile->size > sizeof profile->entries / 2;
    if (profile->size + profile_entry_size(entry.size) > sizeof profile->entries)
        stop_program("it ran more code than an exact profile has room for");
    struct block_entry *added = (struct block_entry *)(profile->entries + profile->size);
    *added = entry;
    profile->size += profile_entry_size(entry.size);
    return added + 1;
}

static void add_profile_mapping(struct cache *cache, uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    if (!mapping)
        return;
    static struct mapping last;
    static uint64_t last_generation;
    if (EXCHANGE(last_generation, cache->generation) == cache->generation &&
        last.start == mapping->start && last.end == mapping->end && last.path == mapping->path &&
        last.offset == mapping->offset && last.mapped_ns == mapping->mapped_ns)
        return;
    last = *mapping;
    const char *path = mapping->path ?: "//anon";
    size_t path_size = strlen(path) + 1;
    struct profile_mapping *added = add_profile_entry(
        cache, (struct block_entry){mapping->start, PROFILE_MAPPING, sizeof *added + path_size});
    added->size = mapping->end - mapping->start;
    added->offset = mapping->offset;
    added->mapped_ns = mapping->mapped_ns;
    memcpy(added->path, path, path_size);
}

static void numbered(struct cache *cache, const struct block *block)
{
    add_profile_mapping(cache, block->address);
    size_t count = block->version == VERSION_COUNTED ? block->step_count : 0;
    struct block_entry entry = {block->address, block_number(cache, block), count,
                                .is_trace_head = block->role == BLOCK_TRACE_HEAD,
                                .continues_trace = block->role == BLOCK_TRACE_REST};
    struct weights last = counting_weights(cache, block, block->step_count - 1, 1);
    for (int i = 0; i < ENGINE_COUNTS; i++)
        entry.branch_counts |= last.of[i] << i;
    uint8_t *bytes = add_profile_entry(cache, entry);
    for (const struct step *step = block_steps(cache, block); count--; step++)
        *bytes++ = step->length | step->loads * PROFILE_LOADS | step->stores * PROFILE_STORES;
}

uint8_t *profile_add_work(struct cache *cache, uint64_t address, uint32_t counter, size_t size)
{
    add_profile_mapping(cache, address);
    return add_profile_entry(cache, (struct block_entry){address, counter, size, .is_work = true});
}

struct selection {
    uint8_t *entries; /* these two are NULL while it is only measured */
    uint64_t *runs;
    size_t size, block_count;
};

static void select_entry(struct selection *selection, const struct block_entry *entry)
{
    if (selection->entries)
        memcpy(selection->entries + selection->size, entry, profile_entry_size(entry->size));
    selection->size += profile_entry_size(entry->size);
}

/* Other threads may be adding entries, so it stops by the count of blocks, which rises last.
 * Only entries of work follow the last block. */
static struct selection select_what_ran(const struct arena_task *task, struct selection selection)
{
    const struct image_slab *owner = arena_slab(arena, task->image_slab);
    const struct thread_slab *thread = arena_slab(arena, task->thread_slab);
    const struct profile_slab *profile = arena_slab(arena, owner->profile_slab);
    const uint8_t *next = profile->entries, *end = next + profile->size;
    const struct block_entry *mapping = NULL;
    for (uint32_t left = owner->block_count;
         left || (next < end && ((const struct block_entry *)next)->is_work);) {
        const struct block_entry *entry = (const struct block_entry *)next;
        next += profile_entry_size(entry->size);
        if (entry->block == PROFILE_MAPPING) {
            mapping = entry;
            continue;
        }
        left -= !entry->is_work;
        if (!thread->runs[entry->block] && !entry->is_trace_head && !entry->continues_trace)
            continue;
        if (mapping)
            select_entry(&selection, TAKE(mapping));
        select_entry(&selection, entry);
        if (selection.runs)
            selection.runs[selection.block_count] = thread->runs[entry->block];
        selection.block_count++;
    }
    return selection;
}

/* Copies out the blocks that the task ran, unless that is too large for a slab. */
static bool task_closing(struct arena_task *task)
{
    struct selection measured = select_what_ran(task, (struct selection){0});
    size_t size = measured.size + measured.block_count * sizeof(uint64_t);
    if (size >= SLAB_SIZE - PAGE_BYTES)
        return false;
    task->extract_size = measured.size;
    task->extract_offset = extract_take(size);
    uint8_t *entries = (uint8_t *)arena + task->extract_offset;
    select_what_ran(task, (struct selection){entries, (uint64_t *)(entries + measured.size)});
    uint64_t *runs = ((struct thread_slab *)arena_slab(arena, task->thread_slab))->runs;
    for (size_t offset = 0; offset < measured.size;) {
        const struct block_entry *entry = (const struct block_entry *)(entries + offset);
        if (entry->is_work && entry->block >= MAX_BLOCKS)
            runs[entry->block] = 0; /* for the slab's next user */
        offset += profile_entry_size(entry->size);
    }
    return true;
}

const struct instrument profiling = {start, .needs_paths = true, .numbered = numbered,
                                     .task_closing = task_closing};
