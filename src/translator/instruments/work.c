/* Counting floating-point operations, bytes moved and the mix of instructions. A block adds the sum
 * of its instructions' fixed work wherever it is counted. Work that depends on a mask or on a
 * number of rounds is added right after its instruction.
 *
 * A recording adds the same to the call graph instead. Its profile says what a run of each block
 * stands for, and has a counter of units for each instruction whose work varies. */
#include "translator/core/work.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/instruments/call_graph.h"
#include "translator/instruments/profile.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

/* By enum engine_amount. */
struct sums {
    int32_t of[AMOUNT_LAST_WORK + 1];
};

_Static_assert(sizeof(struct work) <= sizeof(uint64_t), "it is kept as a map's value");
_Static_assert(AMOUNT_SINGLE_FLOPS + PRECISION_OTHER == AMOUNT_OTHER_FLOPS &&
                   AMOUNT_INTEGER_INSTRUCTIONS + WORK_OTHER == AMOUNT_OTHER_INSTRUCTIONS &&
                   AMOUNT_VECTOR_64 + WIDTH_512 == AMOUNT_VECTOR_512 &&
                   AMOUNT_SCALAR_DOUBLE + 2 * WIDTH_512 == AMOUNT_512_DOUBLE,
               "the amounts are in the order of what they count");

static struct map work_by_step;
static struct map counters_by_step; /* of units, in a recording */
static uint64_t recorded;
static uint32_t tls_note;

/* A program's own events may add to them while it runs. */
static uint64_t wanted(void)
{
    return instruments.wanted_amounts & WORK_COUNTS >> ENGINE_COUNTS;
}

static bool start(void)
{
    tls_note = wanted() ? tls_allocate(sizeof(uint64_t)) : 0;
    return wanted();
}

#define WANTED_EACH(amount)                                                                        \
    for (int(amount) = AMOUNT_FIRST_WORK; (amount) <= AMOUNT_LAST_WORK; (amount)++)                \
        if (wanted() >> (amount)&1)

static uint32_t total_offset_of(const struct block *block, enum engine_amount amount)
{
    return offsetof(struct thread_slab, amounts) +
           (block->version * AMOUNT_COUNT + amount) * sizeof(uint64_t);
}

static uint32_t offset_of(const struct block *block, enum engine_amount amount)
{
    if (recorded >> amount & 1 && arena->keeps_call_graph && block->version == VERSION_COUNTED)
        return call_graph_pending_offset(ENGINE_COUNTS + amount);
    return total_offset_of(block, amount);
}

/* Decoding every instruction in full would slow a gate, which wants only the bytes of `rep`. */
static bool is_wanted(const struct step *step)
{
    return step->repeats || wanted() != UINT64_C(1) << AMOUNT_REP_BYTES;
}

static struct work work_at(const struct cache *cache, const struct block *block, size_t place)
{
    const struct step *step = &block_steps(cache, block)[place];
    struct work work = {.units = 1};
    const uint64_t *kept = is_wanted(step) ? map_find(&work_by_step, (uintptr_t)step) : NULL;
    if (kept)
        memcpy(&work, kept, sizeof work);
    return work;
}

static void block(struct translation *translation)
{
    const struct step *steps = block_steps(translation->source.cache, translation->block);
    for (size_t i = 0; i < translation->count; i++) {
        if (!is_wanted(&steps[i]))
            continue;
        struct work work = work_of(&translation->instructions[i]);
        if (work.kind == WORK_BRANCH && !(wanted() >> AMOUNT_NOT_TAKEN & 1))
            work.unit_source = UNITS_FIXED; /* which spares a recording a counter */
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
    if (is_unit && work->unit_source == UNITS_ROUNDS)
        sums->of[AMOUNT_REP_BYTES] += work->bytes_stored ?: work->bytes_loaded;
    if (!is_unit && work->kind != WORK_BRANCH)
        sums->of[AMOUNT_INTEGER_INSTRUCTIONS + work->kind]++;
    if (!is_unit && work->width != WIDTH_SCALAR)
        sums->of[AMOUNT_VECTOR_64 + work->width]++;
    if (!is_unit && work->flops && work->precision != PRECISION_OTHER) {
        int width = work->width == WIDTH_SCALAR ? 0 : work->width;
        sums->of[AMOUNT_SCALAR_DOUBLE + 2 * width + (work->precision == PRECISION_SINGLE)] +=
            work->flops / work->units;
    }
    sums->of[AMOUNT_NOT_TAKEN] += is_unit && work->unit_source >= UNITS_CONDITION;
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
        *tls_word(thread, offset_of(block, amount)) +=
            run.of[amount] - (was_counted ? all.of[amount] : 0);
}

/* What each unit adds to the wanted amounts. */
struct unit_work {
    struct work work;
    struct unit_cost costs[AMOUNT_LAST_WORK + 3];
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
    /* A gate wants both the call paths of these and each benchmark's total. */
    uint32_t total = total_offset_of(block, AMOUNT_REP_BYTES);
    if (sums.of[AMOUNT_REP_BYTES] && offset_of(block, AMOUNT_REP_BYTES) != total)
        unit.costs[unit.cost_count++] = (struct unit_cost){total, sums.of[AMOUNT_REP_BYTES]};
    if (recorded && unit.cost_count && block->version == VERSION_COUNTED) {
        uint64_t counter =
            *map_find(&counters_by_step, (uintptr_t)&block_steps(cache, block)[place]);
        unit.costs[unit.cost_count++] =
            (struct unit_cost){offsetof(struct thread_slab, runs) + counter * sizeof(uint64_t), 1};
    }
    return unit;
}

static void before(struct translation *translation, size_t place)
{
    struct unit_work unit = unit_work_at(translation->source.cache, translation->block, place);
    if (unit.cost_count)
        emit_note_units(translation, &unit.work, tls_note);
    if (unit.cost_count && unit.work.kind == WORK_BRANCH)
        emit_add_units(translation, &unit.work, tls_note, unit.costs, unit.cost_count);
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

/* Recording */

/* What has been described in the current cache. */
static struct described {
    uint64_t generation;
    uint32_t next_counter;
} described;

static bool start_recording(void)
{
    recorded = program_is_ignored ? 0 : (arena->recorded_events & WORK_COUNTS) >> ENGINE_COUNTS;
    return recorded;
}

static void describe(struct cache *cache, const struct block *block, size_t first, size_t count,
                     uint32_t counter)
{
    size_t size = count * (1 + __builtin_popcountll(recorded) * sizeof(uint16_t));
    uint8_t *bytes = profile_add_work(cache, block_address_of(cache, block, first), counter, size);
    for (size_t place = first; place < first + count; place++) {
        struct work work = work_at(cache, block, place);
        struct sums sums = {0};
        add_work(&sums, &work, counter >= MAX_BLOCKS);
        *bytes++ = block_steps(cache, block)[place].length;
        for (uint64_t left = recorded; left; left &= left - 1, bytes += sizeof(uint16_t))
            memcpy(bytes, &(uint16_t){sums.of[__builtin_ctzll(left)]}, sizeof(uint16_t));
    }
}

static void describe_block(struct translation *translation)
{
    struct cache *cache = translation->source.cache;
    const struct block *block = translation->block;
    if (described.generation != cache->generation || !described.next_counter)
        described = (struct described){cache->generation, MAX_BLOCKS};
    if (block->version != VERSION_COUNTED)
        return;
    describe(cache, block, 0, block->step_count, block_number(cache, block));
    for (size_t place = 0; place < block->step_count; place++) {
        if (work_at(cache, block, place).unit_source == UNITS_FIXED)
            continue;
        if (described.next_counter == MAX_RUN_COUNTERS)
            stop_program("it has more masked instructions than an exact profile has room for");
        uintptr_t step = (uintptr_t)&block_steps(cache, block)[place];
        *(uint64_t *)checked_memory(map_upsert(&counters_by_step, step)) = described.next_counter;
        describe(cache, block, place, 1, described.next_counter++);
    }
    cache->wants_flush |= described.next_counter > (MAX_BLOCKS + MAX_RUN_COUNTERS) / 2;
}

/* A part of a block has steps that are known already. A whole one's work is not known yet. */
static void describe_part(struct cache *cache, const struct block *block)
{
    if (block->role == BLOCK_PART && block->version == VERSION_COUNTED)
        describe(cache, block, 0, block->step_count, block_number(cache, block));
}

const struct instrument work_recording = {start_recording, .forbids_traces = true,
                                          .numbered = describe_part, .block = describe_block};
