#include "exact/charges.h"

#include "exact/arena.h"
#include "exact/code_mappings.h"

#include <string.h>

enum {
    MAX_CHUNKS = 1 << 16 /* so that a chain with a loop ends */
};

struct walk {
    const struct exact_engine *engine;
    uint64_t older_offset;
    size_t chunk_count;
    uint8_t *next, *end;
    size_t size; /* of the last entry */
};

static bool next_chunk(struct walk *walk)
{
    uint64_t offset = walk->older_offset;
    size_t room = arena_room_at(walk->engine, offset, _Alignof(struct charge_chunk));
    if (room < sizeof(struct charge_chunk) || walk->chunk_count++ == MAX_CHUNKS)
        return false;
    struct charge_chunk *chunk = (struct charge_chunk *)((char *)walk->engine->arena + offset);
    size_t size = chunk->size;
    walk->older_offset = chunk->older_offset;
    walk->next = chunk->entries;
    walk->end = chunk->entries + MIN(size, room - sizeof *chunk) / 8 * 8;
    return true;
}

/* The next entry of that kind that has at least `least_size` bytes, or NULL. */
static void *next_entry(struct walk *walk, enum charge_entry_kind kind, size_t least_size)
{
    while (walk->next < walk->end || next_chunk(walk)) {
        size_t left = walk->end - walk->next;
        struct charge_entry entry =
            left ? *(struct charge_entry *)walk->next : (struct charge_entry){0};
        walk->size = entry.size && entry.size % 8 == 0 ? MIN(entry.size, left) : left;
        walk->next += walk->size;
        if (entry.kind == kind && walk->size >= least_size)
            return walk->next - walk->size;
    }
    return NULL;
}

static struct walk walk_of(const struct exact_engine *engine, size_t task)
{
    return (struct walk){engine, engine->arena->tasks[task + 1].charges_offset};
}

static struct charge *next_charge(struct walk *walk)
{
    return next_entry(walk, ENTRY_CHARGE, sizeof(struct charge));
}

static struct sampled_access *next_access(struct walk *walk)
{
    return next_entry(walk, ENTRY_ACCESS, sizeof(struct sampled_access));
}

void exact_charges_switch(const struct exact_engine *engine)
{
    for (size_t task = 0, count = arena_last_task(engine); task < count; task++) {
        struct walk walk = walk_of(engine, task);
        for (struct charge *charge; (charge = next_charge(&walk));)
            charge->left_out += engine->is_paused ? -charge->amount : charge->amount;
        walk = walk_of(engine, task);
        for (struct sampled_access *access; (access = next_access(&walk)); access->is_judged = true)
            access->is_left_out |= !access->is_judged && !engine->is_paused;
    }
}

void exact_charges_zero(const struct exact_engine *engine, size_t task)
{
    struct walk walk = walk_of(engine, task);
    for (struct charge *charge; (charge = next_charge(&walk));)
        charge->left_out = charge->amount;
}

/* `carried` has the ticks that have not yet made a whole cycle. */
static void share_out(struct exact_charge *shared, const struct charge_share *shares,
                      uint64_t amount, uint64_t *carried)
{
    uint64_t weight_left = 0, unit = units_per_count(shared->count);
    for (size_t i = 0; i < shared->instruction_count; i++)
        weight_left += shares[i].weight;
    for (size_t i = 0; i < shared->instruction_count; weight_left -= shares[i++].weight) {
        uint64_t part = weight_left ? (__uint128_t)amount * shares[i].weight / weight_left : amount;
        amount -= part;
        shared->instructions[i].length = shares[i].length;
        shared->instructions[i].amount = take_whole_units(carried, part, unit);
    }
}

int exact_charges_visit_task(const struct exact_engine *engine, size_t task,
                             exact_charge_visitor *visit, void *context, tly_error *error)
{
    struct walk walk = walk_of(engine, task);
    uint64_t carried[MOST_ENGINE_COUNTS] = {0};
    for (const struct charge *charge; (charge = next_charge(&walk));) {
        int64_t amount = (int64_t)((engine->is_paused ? 0 : charge->amount) - charge->left_out);
        size_t share_count = charge->share_count;
        if (amount <= 0 ||
            offsetof(struct charge, shares) + share_count * sizeof *charge->shares > walk.size)
            continue;
        struct exact_charge shared;
        shared.place = code_mappings_place(engine, charge->location);
        shared.count = charge->count % MOST_ENGINE_COUNTS;
        shared.instruction_count = share_count ?: 1;
        share_out(&shared, share_count ? charge->shares : &(struct charge_share){0}, amount,
                  &carried[shared.count]);
        TRY(visit(context, &shared, error));
    }
    return 0;
}

/* Samples */

struct mapping_replay {
    const struct exact_engine *engine;
    const struct exact_access_visitor *visitor;
    uint32_t last_number;
    ARRAY(const struct data_mapping *) newer;
};

static void mapping_replay_free(struct mapping_replay *replay)
{
    array_free(&replay->newer);
}

static const struct data_mapping *checked_mapping(const struct exact_engine *engine,
                                                  uint64_t offset)
{
    return arena_room_at(engine, offset, _Alignof(struct data_mapping)) >
                   sizeof(struct data_mapping)
               ? (const void *)((const char *)engine->arena + offset)
               : NULL;
}

static int visit_mapping(const struct mapping_replay *replay, const struct data_mapping *mapping)
{
    size_t room = SLAB_SIZE - (mapping->path - (const char *)replay->engine->arena) % SLAB_SIZE;
    char path[MAX_PATH_SIZE];
    snprintf(path, sizeof path, "%.*s", (int)MIN(room, sizeof path - 1), mapping->path);
    const struct exact_mapping read = {path, mapping->start, mapping->end - mapping->start,
                                       mapping->offset, mapping->mapped_ns};
    return (int64_t)read.size > 0
               ? replay->visitor->mapping(replay->visitor->context, &read, mapping->protection)
               : 0;
}

static int replay_mappings(struct mapping_replay *replay, uint64_t offset, tly_error *error)
{
    uint32_t known = replay->last_number, below = UINT32_MAX;
    for (const struct data_mapping *mapping; (mapping = checked_mapping(replay->engine, offset)) &&
                                             mapping->number > known && mapping->number < below;
         offset = mapping->older_offset) {
        below = mapping->number;
        replay->last_number = MAX(replay->last_number, below);
        if (!ARRAY_PUSH(&replay->newer, mapping))
            return FAIL_MEMORY(error);
    }
    while (replay->newer.count)
        TRY(visit_mapping(replay, replay->newer.items[--replay->newer.count]));
    return 0;
}

int exact_accesses_visit_task(const struct exact_engine *engine, size_t task,
                              const struct exact_access_visitor *visitor, tly_error *error)
{
    AUTO(array_free) ARRAY(struct walk) chunks = {0};
    for (struct walk walk = walk_of(engine, task); next_chunk(&walk);)
        if (!ARRAY_PUSH(&chunks, (struct walk){engine, .next = walk.next, .end = walk.end}))
            return FAIL_MEMORY(error);
    AUTO(mapping_replay_free) struct mapping_replay replay = {engine, visitor};
    while (chunks.count) {
        struct walk *walk = &chunks.items[--chunks.count];
        for (const struct sampled_access *access; (access = next_access(walk));) {
            if (access->is_judged ? access->is_left_out : engine->is_paused)
                continue;
            TRY(replay_mappings(&replay, access->mappings_offset, error));
            TRY(visitor->sample(visitor->context, code_mappings_place(engine, access->location),
                                access));
        }
    }
    return 0;
}

void exact_charges_release(const struct exact_engine *engine, struct arena_task *task)
{
    for (struct walk walk = {engine, EXCHANGE(task->charges_offset, 0)}; next_chunk(&walk);)
        arena_release(walk.next, walk.end - walk.next);
}
