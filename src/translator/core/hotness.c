#include "translator/core/hotness.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/core/trace.h"

enum {
    HOT_RUNS = 4096, /* about as many as pay for a second translation */
    LEAST_SCAN_INTERVAL = 16384,
    MAX_LOOP_BLOCKS = 64,
    TELLING_RUNS = 64,
    RARE_SHARE = 8,
    BLOCKS_FOR_A_COUNTDOWN = 32,
    EARLY_BLOCKS = 8192,
};

enum bias {
    BIAS_UNKNOWN,
    BIAS_NONE,
    BIAS_TAKEN,
    BIAS_NOT_TAKEN
};

static uint32_t tls_until_scan;

void hotness_start(void)
{
    tls_until_scan = tls_allocate(sizeof(uint64_t));
}

/* A scan reads every counter, so they grow rarer as the program grows. */
void hotness_restart(struct thread *thread)
{
    *tls_word(thread, tls_until_scan) = LEAST_SCAN_INTERVAL + current_cache->image->block_count;
}

/* For the vDSO, see translate_all_reachable. */
bool hotness_allows_tracing(const struct translation *translation)
{
    return !instruments.forbid_traces && !translation->is_checked &&
           !translation->source.mapping->is_vdso && !mappings_may_block;
}

/* Countdowns wait for each other, so they must be few. A small program's few might all be cold, and
 * so might those of a JIT that has compiled one loop. */
void hotness_emit_countdown(struct translation *translation)
{
    uint32_t number = block_number(current_cache, translation->block);
    bool counts_loops = number < EARLY_BLOCKS || !translation->source.mapping->is_pristine;
    bool is_due = number % BLOCKS_FOR_A_COUNTDOWN == 0 ||
                  (counts_loops && closes_loop(translation_last(translation)));
    if (is_due && translation->role == BLOCK_ORIGINAL && hotness_allows_tracing(translation))
        emit_cheap_countdown(translation, tls_until_scan, trace_hot_code);
}

static const uint64_t *own_runs(void)
{
    return (current_cache->near_slab ?: thread_current()->slab)->runs;
}

static uint64_t runs_of(const struct block *block)
{
    return own_runs()[block_number(current_cache, block)];
}

static bool is_hot(const struct block *block)
{
    return block->is_live && block->role == BLOCK_ORIGINAL && runs_of(block) >= HOT_RUNS &&
           (uint32_t)runs_of(block) - block->runs_when_traced >= HOT_RUNS;
}

/* A JIT may make thousands of hot loops, and each would otherwise cost a scan of all before it. */
uint32_t hotness_begin_scan(struct thread *thread, const struct exit *exit)
{
    current_cache->first_of_scan = current_cache->image->block_count;
    hotness_restart(thread);
    const struct block *block = cache_find(current_cache, exit->version, exit->address);
    const struct mapping *mapping = mapping_of_code(exit->address);
    if (!block || !is_hot(block) || !mapping || mapping->is_pristine)
        return 0;
    return MAX(block_number(current_cache, block), MAX_LOOP_BLOCKS) - MAX_LOOP_BLOCKS;
}

struct block *hotness_next_hot(uint32_t number)
{
    const uint64_t *runs = own_runs();
    for (uint32_t end = current_cache->first_of_scan; number < end; number++)
        if (runs[number] >= HOT_RUNS && is_hot(&current_cache->blocks[number]))
            return &current_cache->blocks[number];
    return NULL;
}

bool hotness_was_ever_hot(const struct block *original)
{
    return runs_of(original) >= HOT_RUNS;
}

void hotness_note_traced(struct block *original)
{
    original->runs_when_traced = runs_of(original);
}

/* At most how often any one branch of that version has led to the address. */
static uint64_t most_arrivals(enum version version, uint64_t address)
{
    const struct block *block = cache_find(current_cache, version, address);
    if (!block)
        return 0;
    bool has_stopped_counting = block->role != BLOCK_ORIGINAL &&
                                block_number(current_cache, block) < current_cache->first_of_scan;
    block = has_stopped_counting ? NULL : cache_find_original(current_cache, version, address);
    return block ? runs_of(block) : UINT64_MAX;
}

static enum bias bias_of(const struct block *block, const struct instruction *branch)
{
    uint64_t runs = runs_of(block);
    if (runs < TELLING_RUNS)
        return BIAS_UNKNOWN;
    const struct block *next = block + 1;
    bool falls_into_next = block_number(current_cache, next) < current_cache->image->block_count &&
                           next->is_fallen_into;
    uint64_t most_taken = most_arrivals(block->version, branch_target(branch));
    uint64_t most_not_taken =
        falls_into_next ? runs_of(next) : most_arrivals(block->version, next_address(branch));
    if (falls_into_next && !next->first_link && !next->entry &&
        cache_find(current_cache, block->version, next->address) == next)
        most_taken = runs - MIN(runs, most_not_taken);
    return most_taken <= runs / RARE_SHARE       ? BIAS_NOT_TAKEN
           : most_not_taken <= runs / RARE_SHARE ? BIAS_TAKEN
                                                 : BIAS_NONE;
}

uint64_t hotness_usual_way(struct block *original, const struct instruction *branch)
{
    /* Once traces have taken over, the counters tell less. */
    if (original->bias == BIAS_UNKNOWN)
        original->bias = bias_of(original, branch);
    return original->bias == BIAS_TAKEN       ? branch_target(branch)
           : original->bias == BIAS_NOT_TAKEN ? next_address(branch)
                                              : 0;
}
