#include "translator/heat.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/thread.h"

enum {
    HOT_RUNS = 16384, /* about as many as pay for a second translation */
    TELLING_RUNS = 64,
    RARE_SHARE = 8,
    BLOCKS_FOR_A_CHECK = 32,
    EARLY_BLOCKS = 8192,
};

enum habit {
    HABIT_UNKNOWN,
    HABIT_NONE,
    HABIT_JUMPS,
    HABIT_RUNS_ON
};

static uint32_t first_of_survey;

/* A survey reads every counter, so they grow rarer as the program grows. */
void heat_restart(void)
{
    *thread_slot(SLOT_UNTIL_SURVEY) = HOT_RUNS + image->block_count;
}

/* Profiles and triggers need every block on its own. */
bool heat_has_surveys(void)
{
    return !arena->keeps_profile && !arena->triggers.has_names && !image_is_ignored;
}

/* For the vDSO, see translate_all_reachable. */
bool heat_allows_tracing(const struct region *region)
{
    return heat_has_surveys() && !region_is_volatile(region) && !region->is_vdso &&
           image->block_count < MAX_BLOCKS / 2;
}

static bool closes_loop(const struct instruction *last)
{
    return (last->shape.kind == KIND_CONDITIONAL || last->shape.kind == KIND_JUMP) &&
           branch_target(last) <= last->address;
}

static bool starts_with_dead_flags(const struct draft *draft)
{
    for (size_t i = 0; i < draft->count; i++) {
        const struct shape *shape = &draft->instructions[i].shape;
        if (shape->overwrites_flags || shape->reads_flags)
            return !shape->reads_flags;
    }
    return false;
}

/* Checks wait for each other, so they must be few. A small program's few might all be cold. */
static bool is_check_due(const struct draft *draft)
{
    uint32_t number = block_number(draft->block);
    return number % BLOCKS_FOR_A_CHECK == 0 ||
           (number < EARLY_BLOCKS && closes_loop(draft_last(draft)));
}

void heat_emit_check(const struct draft *draft)
{
    if (!is_check_due(draft) || draft->role != BLOCK_ORIGINAL ||
        !heat_allows_tracing(draft->region) || !starts_with_dead_flags(draft))
        return;
    emit_on_slot(&cache_cursor, 0xff, 1, SLOT_UNTIL_SURVEY); /* dec */
    EMIT(&cache_cursor, 0x0f, 0x8e);                         /* jle */
    cache_emit_exit(&cache_cursor, EXIT_HEAT, draft->address);
}

static uint64_t runs_of(const struct block *block)
{
    return thread_current()->slab->runs[block_number(block)];
}

void heat_begin_survey(void)
{
    first_of_survey = image->block_count;
    heat_restart();
}

struct block *heat_next_hot(uint32_t number)
{
    for (const uint64_t *runs = thread_current()->slab->runs; number < first_of_survey; number++) {
        if (runs[number] < HOT_RUNS)
            continue;
        struct block *block = cache_block(number);
        if (block->is_live && block->role == BLOCK_ORIGINAL &&
            (uint32_t)runs[number] - block->runs_when_traced >= HOT_RUNS)
            return block;
    }
    return NULL;
}

bool heat_was_ever_hot(const struct block *original)
{
    return runs_of(original) >= HOT_RUNS;
}

void heat_note_traced(struct block *original)
{
    original->runs_when_traced = runs_of(original);
}

/* At most how often any one branch has led to the address. */
static uint64_t most_arrivals(uint64_t address)
{
    const struct block *block = cache_find(address);
    if (!block)
        return 0;
    bool has_stopped_counting =
        block->role != BLOCK_ORIGINAL && block_number(block) < first_of_survey;
    block = has_stopped_counting ? NULL : cache_find_original(address);
    return block ? runs_of(block) : UINT64_MAX;
}

static enum habit habit_of(const struct block *block, const struct instruction *branch)
{
    uint64_t runs = runs_of(block);
    if (runs < TELLING_RUNS)
        return HABIT_UNKNOWN;
    const struct block *next = block + 1;
    uint64_t most_jumps = most_arrivals(branch_target(branch));
    uint64_t most_runs_on =
        next->is_fallen_into ? runs_of(next) : most_arrivals(next_address(branch));
    if (next->is_fallen_into && !next->first_link && !next->entry &&
        cache_find(next->address) == next)
        most_jumps = runs - MIN(runs, most_runs_on);
    return most_jumps <= runs / RARE_SHARE     ? HABIT_RUNS_ON
           : most_runs_on <= runs / RARE_SHARE ? HABIT_JUMPS
                                               : HABIT_NONE;
}

uint64_t heat_usual_way(struct block *original, const struct instruction *branch)
{
    /* Once traces have taken over, the counters tell less. */
    if (original->habit == HABIT_UNKNOWN)
        original->habit = habit_of(original, branch);
    return original->habit == HABIT_JUMPS     ? branch_target(branch)
           : original->habit == HABIT_RUNS_ON ? next_address(branch)
                                              : 0;
}
