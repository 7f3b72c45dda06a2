#include "exact/profile.h"

#include "base/scope.h"
#include "exact/arena.h"

#include <string.h>

struct walk {
    const struct profile_slab *profile;
    size_t offset, size;
    struct exact_block block;
    char command[sizeof((struct account *)0)->command + 1];
    char path[MAX_PATH_SIZE];
};

static void note_mapping(struct walk *walk, const struct profile_entry *entry, const void *bytes)
{
    const struct profile_mapping *mapping = bytes;
    size_t path_size = MIN(entry->size - sizeof *mapping, sizeof walk->path - 1);
    memcpy(walk->path, mapping->path, path_size);
    walk->path[path_size] = '\0';
    walk->block.mapping_start = entry->address;
    walk->block.mapping_size = mapping->size;
    walk->block.mapping_offset = mapping->offset;
}

/* False at the end. */
static bool next_block(struct walk *walk)
{
    while (walk->offset + sizeof(struct profile_entry) <= walk->size) {
        const uint8_t *bytes = walk->profile->entries + walk->offset;
        struct profile_entry entry;
        memcpy(&entry, bytes, sizeof entry);
        walk->offset += profile_entry_size(entry.size);
        if (walk->offset > walk->size)
            break;
        if (!entry.is_mapping) {
            walk->block.address = entry.address;
            walk->block.lengths = bytes + sizeof entry;
            walk->block.instruction_count = entry.size;
            return true;
        }
        if (entry.size > sizeof(struct profile_mapping))
            note_mapping(walk, &entry, bytes + sizeof entry);
    }
    return false;
}

static bool update_balances(const struct exact_engine *engine, const struct account *account,
                            run_balances *balances)
{
    const struct image_slab *image = arena_checked_slab(engine, account->image_slab);
    const struct thread_slab *thread = arena_checked_slab(engine, account->thread_slab);
    size_t block_count = image && thread ? image->block_count : 0;
    for (size_t block = 0; block < MIN(block_count, MAX_BLOCKS); block++) {
        if (block == balances->count && !ARRAY_PUSH(balances, 0))
            return false;
        uint64_t runs = __atomic_load_n(&thread->runs[block], __ATOMIC_RELAXED);
        balances->items[block] =
            (int64_t)(balances->items[block] + (engine->is_paused ? runs : -runs));
    }
    return true;
}

int exact_profile_switch(struct exact_engine *engine, bool is_on, tly_error *error)
{
    if (EXCHANGE(engine->is_paused, !is_on) == !is_on)
        return 0;
    for (size_t i = 0, last = arena_last_account(engine); i < last; i++)
        if ((i == engine->balances.count && !ARRAY_PUSH(&engine->balances, (run_balances){0})) ||
            !update_balances(engine, &engine->arena->accounts[i + 1], &engine->balances.items[i]))
            return FAIL_MEMORY(error);
    return 0;
}

static uint64_t runs_while_on(const struct exact_engine *engine, const struct account *account,
                              const struct thread_slab *thread, size_t block)
{
    size_t place = account - engine->arena->accounts - 1;
    uint64_t runs = engine->is_paused ? 0 : thread->runs[block];
    if (place < engine->balances.count && block < engine->balances.items[place].count)
        runs += engine->balances.items[place].items[block];
    /* A signal takes back the run of a block that it cuts short, which may have begun earlier. */
    return (int64_t)runs < 0 ? 0 : runs;
}

static int visit_thread(const struct exact_engine *engine, const struct account *account,
                        exact_block_visitor *visit, void *context, tly_error *error)
{
    const struct image_slab *image = arena_checked_slab(engine, account->image_slab);
    const struct thread_slab *thread = arena_checked_slab(engine, account->thread_slab);
    struct walk walk = {image ? arena_checked_slab(engine, image->profile_slab) : NULL};
    if (!thread || !walk.profile)
        return 0;
    walk.size = walk.profile->size;
    walk.size = MIN(walk.size, sizeof walk.profile->entries);
    memcpy(walk.command, account->command, sizeof account->command);
    walk.block = (struct exact_block){account->pid, account->tid, walk.command, account->image_slab,
                                      walk.path};
    for (size_t number = 0; number < MAX_BLOCKS && next_block(&walk); number++) {
        walk.block.runs = runs_while_on(engine, account, thread, number);
        if (walk.block.runs && walk.block.instruction_count)
            TRY(visit(context, &walk.block, error));
    }
    return 0;
}

int exact_profile_visit(const struct exact_engine *engine, exact_block_visitor *visit,
                        void *context, tly_error *error)
{
    TRY(exact_verdict(engine, error));
    for (size_t number = 1, last = arena_last_account(engine); number <= last; number++)
        TRY(visit_thread(engine, &engine->arena->accounts[number], visit, context, error));
    return 0;
}
