/* Counting floating-point operations, bytes moved and the mix of instructions. A block adds the sum
 * of its instructions' fixed work wherever it is counted. Work that depends on a mask or on a
 * number of rounds is added right after its instruction. */
#include "translator/core/work.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/runtime/arena.h"

/* By enum engine_amount. */
struct sums {
    int32_t of[AMOUNT_LAST_WORK + 1];
};

_Static_assert(sizeof(struct work) <= sizeof(uint64_t), "it is kept as a map's value");
_Static_assert(AMOUNT_SINGLE_FLOPS + PRECISION_OTHER == AMOUNT_OTHER_FLOPS &&
                   AMOUNT_INTEGER_INSTRUCTIONS + WORK_OTHER == AMOUNT_OTHER_INSTRUCTIONS &&
                   AMOUNT_VECTOR_64 + WIDTH_512 == AMOUNT_VECTOR_512,
               "the amounts are in the order of what they count");

static struct map work_by_step;
static uint64_t wanted;
static uint32_t tls_note;

static bool start(void)
{
    wanted = arena->wanted_amounts & AMOUNT_BITS(FIRST_WORK, LAST_WORK) >> ENGINE_COUNTS;
    tls_note = wanted ? tls_allocate(sizeof(uint64_t)) : 0;
    return wanted;
}

#define WANTED_EACH(amount)                                                                        \
    for (int(amount) = AMOUNT_FIRST_WORK; (amount) <= AMOUNT_LAST_WORK; (amount)++)                \
        if (wanted >> (amount)&1)

static uint32_t offset_of(const struct block *block, enum engine_amount amount)
{
    return offsetof(struct thread_slab, amounts) +
           (block->version * AMOUNT_COUNT + amount) * sizeof(uint64_t);
}

static struct work work_at(const struct cache *cache, const struct block *block, size_t place)
{
    struct work work;
    memcpy(&work, map_find(&work_by_step, (uintptr_t)&block_steps(cache, block)[place]),
           sizeof work);
    return work;
}

static void block(struct translation *translation)
{
    const struct step *steps = block_steps(translation->source.cache, translation->block);
    for (size_t i = 0; i < translation->count; i++) {
        struct work work = work_of(&translation->instructions[i]);
        memcpy(checked_memory(map_upsert(&work_by_step, (uintptr_t)&steps[i])), &work, sizeof work);
    }
}

/* Adds either the part that is the same in every run, or the part that one unit adds. */
static void add_work(struct sums *sums, const struct work *work, bool is_unit)
{
    int divisor = is_unit ? work->units : 1;
    if (is_unit == (work->unit_source != UNITS_FIXED)) {
        sums->of[AMOUNT_SINGLE_FLOPS + work->precision] += work->flops / divisor;
        sums->of[AMOUNT_VECTOR_FLOPS] += work->width == WIDTH_SCALAR ? 0 : work->flops / divisor;
    }
    if (is_unit == work->bytes_vary) {
        sums->of[AMOUNT_BYTES_LOADED] += work->bytes_loaded / divisor;
        sums->of[AMOUNT_BYTES_STORED] += work->bytes_stored / divisor;
    }
    if (!is_unit && work->kind != WORK_BRANCH)
        sums->of[AMOUNT_INTEGER_INSTRUCTIONS + work->kind]++;
    if (!is_unit && work->width != WIDTH_SCALAR)
        sums->of[AMOUNT_VECTOR_64 + work->width]++;
}

/* Of the block's first instructions, and of all that come before it in its trace. */
static struct sums fixed_work(const struct cache *cache, const struct block *block, size_t count)
{
    struct sums sums = {0};
    for (;; count = (--block)->step_count) {
        for (size_t i = 0; i < count; i++) {
            struct work work = work_at(cache, block, i);
            add_work(&sums, &work, false);
        }
        if (block->role != BLOCK_TRACE_REST)
            return sums;
    }
}

static void count(const struct translation *translation, struct insertion *at)
{
    struct sums sums =
        fixed_work(translation->source.cache, translation->block, translation->count);
    WANTED_EACH (amount)
        if (sums.of[amount])
            emit_add(at, offset_of(translation->block, amount), sums.of[amount]);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    struct sums all = fixed_work(thread->cache, block, block->step_count),
                run = fixed_work(thread->cache, block, done);
    WANTED_EACH (amount)
        thread->slab->amounts[block->version][amount] +=
            run.of[amount] - (was_counted ? all.of[amount] : 0);
}

/* What each unit adds to the wanted amounts. */
struct unit_work {
    struct work work;
    struct unit_cost costs[AMOUNT_LAST_WORK + 1];
    size_t cost_count;
};

static struct unit_work unit_work_at(const struct cache *cache, const struct block *block,
                                     size_t place)
{
    struct unit_work unit = {work_at(cache, block, place)};
    struct sums sums = {0};
    add_work(&sums, &unit.work, true);
    WANTED_EACH (amount)
        if (sums.of[amount])
            unit.costs[unit.cost_count++] =
                (struct unit_cost){offset_of(block, amount), sums.of[amount]};
    return unit;
}

static void before(struct translation *translation, size_t place)
{
    struct unit_work unit = unit_work_at(translation->source.cache, translation->block, place);
    if (unit.cost_count)
        emit_note_units(translation, &unit.work, tls_note);
}

static void after(struct translation *translation, size_t place)
{
    struct unit_work unit = unit_work_at(translation->source.cache, translation->block, place);
    if (unit.cost_count)
        emit_add_units(translation, &unit.work, tls_note, unit.costs, unit.cost_count);
}

/* A string instruction goes on later from where it was, so its rounds so far count now. */
static void abandoned(struct thread *thread, const struct block *block, size_t place)
{
    struct unit_work unit = unit_work_at(thread->cache, block, place);
    for (size_t i = 0; i < unit.cost_count && unit.work.unit_source == UNITS_ROUNDS; i++)
        *tls_word(thread, unit.costs[i].offset) +=
            unit.costs[i].factor *
            work_rounds_done(thread, &unit.work, *tls_word(thread, tls_note));
}

const struct instrument work_counting = {
    start,
    .block = block,
    .instruction = before,
    .after_instruction = after,
    .count = count,
    .interrupted = interrupted,
    .abandoned = abandoned,
};
