#include "exact/profile.h"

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
        walk.block.runs = thread->runs[number];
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
