#include "exact/charges.h"

#include "exact/arena.h"
#include "exact/code_mappings.h"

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
    uint64_t offset = walk->older_offset, room = SLAB_SIZE - offset % SLAB_SIZE;
    if (!arena_checked_slab(walk->engine, MIN(offset / SLAB_SIZE, MAX_SLABS)) ||
        offset % _Alignof(struct charge_chunk) || room < sizeof(struct charge_chunk) ||
        walk->chunk_count++ == MAX_CHUNKS)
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

void exact_charges_switch(const struct exact_engine *engine)
{
    for (size_t task = 0, count = arena_last_task(engine); task < count; task++) {
        struct walk walk = walk_of(engine, task);
        for (struct charge *charge; (charge = next_charge(&walk));)
            charge->left_out += engine->is_paused ? -charge->amount : charge->amount;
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

void exact_charges_release(const struct exact_engine *engine, struct arena_task *task)
{
    for (struct walk walk = {engine, EXCHANGE(task->charges_offset, 0)}; next_chunk(&walk);)
        arena_release(walk.next, walk.end - walk.next);
}
