/* One thread's simulated processor, which reads the log that the thread writes (core/emit_log.h).
 * Nothing here needs the lock.
 *
 * The caches and the predictor see all that is logged. The pipeline is ten times slower, so it
 * sees only some runs of each block. From those, a block learns what a run of it takes,
 * and how much of a miss's latency it has to wait for. Its other runs are charged accordingly. */
#pragma once

#include "translator/core/access.h"
#include "translator/instruments/simulation/attribution.h"
#include "translator/instruments/simulation/pipeline.h"
#include "translator/instruments/simulation/predictor.h"
#include "translator/instruments/simulation/two_level_predictor.h"

enum simulated_part {
    SIMULATES_CACHES = 1,
    SIMULATES_BRANCHES = 2,
    SIMULATES_CYCLES = 4,              /* which needs both of the others */
    SIMULATES_TWO_LEVEL_PREDICTOR = 8, /* in place of the model's */
};

/* A mean in which the older samples count for less. */
struct running_mean {
    uint64_t sum, weight;
};

/* The ticks that have not yet made a whole cycle, for each version and each kind of cycle. */
struct spare_ticks {
    uint8_t of[2][AMOUNT_KERNEL_CYCLES + 1 - AMOUNT_FIRST_SIMULATED];
};

enum {
    WORDS_AT_ONCE = 1024, /* of the log, after which the waiting branches are predicted */
    QUICK_ACCESSES = 2    /* which are simulated without asking whether the block has that many */
};

/* One thread's experience of one block. It fills a cache line. */
struct block_history {
    /* Its share of the width, and above that the rest of what a run takes. One sum adds both. */
    _Alignas(64) uint64_t ticks;
    uint32_t first_line, last_line;        /* entries of the instruction cache's table */
    uint32_t access_masks[QUICK_ACCESSES]; /* which turn a line into its entry, or into 0 */
    uint32_t last_successor;               /* its successor_key, or NO_SUCCESSOR */
    int32_t steady_mask; /* -1 if its branch has led there so often that it needs no prediction */
    int32_t credit;
    int8_t call_depth_change;
    uint8_t queued_bytes; /* the size of a queued_branch if its branch does need it, or 0 */
    uint16_t streak;      /* of runs that led to last_successor */
    uint16_t samples, age : 15, is_warm : 1; /* see block_history.c */
    uint32_t predictor_entry;
    /* For the predictor, and never 0. Its number would depend on the order of translation. */
    uint32_t name;
    uint32_t sampled_ticks;
    uint32_t miss_ticks, waited_ticks; /* of the sampled misses: their latency, and what showed */
};

struct queued_branch {
    struct block_history *from, *to;
};

/* Only the pages that it touches take memory. Its arrays are part of it, so that the loop over the
 * log reaches them all from one register. */
struct processor {
    const struct model *model;
    unsigned parts;
    struct thread *thread;
    struct spare_ticks *spare_ticks; /* the thread's */
    enum version version;            /* of the code that is being simulated */
    uint64_t amounts[AMOUNT_COUNT];  /* not yet in the thread's slab. Cycles are in ticks. */
    struct block_history *previous;
    unsigned return_stack_depth, return_stack_entries;
    struct queued_branch *branches_end;

    struct pipeline pipeline;
    int timed_blocks_left, warming_blocks_left;
    uint64_t expected_ticks, timed_ticks; /* of the latest samples */
    int odd_stretches;                    /* how many in a row were far from what was expected */
    uint64_t prepaid; /* penalties that have been charged, and that the pipeline has yet to show */
    struct running_mean waited_share; /* for the blocks that have no samples of their own */

    /* The rest is only for a profile. Each entry of the log then has the thread's call node. */
    struct attribution *attribution;
    struct call_node *node;            /* of the last block whose run has begun */
    uint64_t first_location;           /* stands for the last instruction, before there is one */
    struct miss last_miss;             /* for a sample */
    uint64_t attributed[AMOUNT_COUNT]; /* the part of `amounts` that has been */

    struct queued_branch branches[WORDS_AT_ONCE + 1]; /* that are yet to be predicted */
    struct call_node *branch_nodes[WORDS_AT_ONCE + 1];
    struct predictor predictor;
    struct two_level_predictor two_level;
    uint16_t lookalikes[1 << 14]; /* how many blocks have been met, by a hash of their operations */
    struct caches caches;
    struct block_history blocks[MAX_SIMULATED_BLOCKS];
    union way ways[];
};

_Static_assert(sizeof(struct block_history) == 64, "it fills one cache line");

struct processor *processor_open(const struct model *model, unsigned parts);
/* Forgets all that it has learnt, and empties its caches. */
void processor_restart(struct processor *processor);
void processor_close(struct processor *processor);

/* The first word of a block's entry in the log has the entry's length, the version and the block's
 * number, from the lowest byte up. The length is there because finding the next entry is the one
 * step that can't overlap with the others. */
enum {
    MAX_LOGGED_ACCESSES = UINT8_MAX / sizeof(uint64_t) - 2,
    LOG_VERSION_SHIFT = 8,
    LOG_NUMBER_SHIFT
};

static inline int32_t processor_log_word(uint32_t number, enum version version, size_t words)
{
    return number << LOG_NUMBER_SHIFT | version << LOG_VERSION_SHIFT | words * sizeof(uint64_t);
}

static inline uint32_t logged_number(const uint64_t *entry)
{
    return (uint32_t)*entry >> LOG_NUMBER_SHIFT;
}

static inline const uint64_t *next_entry(const uint64_t *entry)
{
    return (const uint64_t *)((const char *)entry + *(const uint8_t *)entry);
}

/* These add to the amounts in the thread's slab. */
void processor_run(struct processor *processor, const uint64_t *log, const uint64_t *end);
/* For all the memory that one string instruction accesses. Either range may be empty. `entry` is
 * the instruction's in the log, or NULL. */
void processor_run_string(struct processor *processor, const uint64_t *entry, enum version version,
                          const struct watched_range ranges[2]);
void processor_run_kernel(struct processor *processor, uint64_t ticks);
