#include "translator/profile.h"

#include "translator/accounts.h"
#include "translator/system.h"

static void *add_profile_entry(struct profile_entry entry)
{
    struct profile_slab *profile = arena_slab(arena, image->profile_slab);
    if (profile->size + profile_entry_size(entry.size) > sizeof profile->entries)
        stop_program("it ran more code than an exact profile has room for");
    struct profile_entry *added = (struct profile_entry *)(profile->entries + profile->size);
    *added = entry;
    profile->size += profile_entry_size(entry.size);
    return added + 1;
}

static void add_profile_mapping(const struct region *region)
{
    static struct region last;
    if (last.start == region->start && last.end == region->end && last.path == region->path &&
        last.offset == region->offset && last.mapped_ns == region->mapped_ns)
        return;
    last = *region;
    const char *path = region->path ?: "//anon";
    size_t path_size = strlen(path) + 1;
    struct profile_mapping *mapping = add_profile_entry(
        (struct profile_entry){region->start, PROFILE_MAPPING, sizeof *mapping + path_size});
    mapping->size = region->end - region->start;
    mapping->offset = region->offset;
    mapping->mapped_ns = region->mapped_ns;
    memcpy(mapping->path, path, path_size);
}

void profile_add_block(uint32_t number, const struct region *region, uint64_t address,
                       const uint8_t *lengths, size_t count)
{
    if (region)
        add_profile_mapping(region);
    memcpy(add_profile_entry((struct profile_entry){address, number, count}), lengths, count);
}

struct selection {
    uint8_t *entries; /* these two are NULL while it is only measured */
    uint64_t *runs;
    size_t size, block_count;
};

static void select_entry(struct selection *selection, const struct profile_entry *entry)
{
    if (selection->entries)
        memcpy(selection->entries + selection->size, entry, profile_entry_size(entry->size));
    selection->size += profile_entry_size(entry->size);
}

/* Other threads may be adding entries, so it stops by the count of blocks, which rises last. */
static struct selection select_what_ran(const struct account *account, struct selection selection)
{
    const struct image_slab *owner = arena_slab(arena, account->image_slab);
    const struct thread_slab *thread = arena_slab(arena, account->thread_slab);
    const uint8_t *next =
        ((const struct profile_slab *)arena_slab(arena, owner->profile_slab))->entries;
    const struct profile_entry *mapping = NULL;
    for (uint32_t left = owner->block_count; left;) {
        const struct profile_entry *entry = (const struct profile_entry *)next;
        next += profile_entry_size(entry->size);
        if (entry->block == PROFILE_MAPPING) {
            mapping = entry;
            continue;
        }
        left--;
        if (!thread->runs[entry->block])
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

/* Returns its offset in the arena. */
static uint64_t take_room(size_t size)
{
    uint64_t start = arena->extracts_end;
    while (start && start % SLAB_SIZE + size < SLAB_SIZE)
        if (atomic_compare_exchange_weak(&arena->extracts_end, &start, start + size))
            return start;
    start = (uint64_t)arena_take_slab() * SLAB_SIZE;
    arena->extracts_end = start + size;
    return start;
}

bool profile_extract(struct account *account)
{
    struct selection measured = select_what_ran(account, (struct selection){0});
    size_t size = measured.size + measured.block_count * sizeof(uint64_t);
    if (size >= SLAB_SIZE)
        return false;
    account->extract_size = measured.size;
    account->extract_offset = take_room(size);
    uint8_t *entries = (uint8_t *)arena + account->extract_offset;
    select_what_ran(account, (struct selection){entries, (uint64_t *)(entries + measured.size)});
    return true;
}
