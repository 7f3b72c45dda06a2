/* One thread's simulated processor, which reads the log that the thread writes (core/emit_log.h).
 * Nothing here needs the lock.
 *
 * The caches and the predictor see every access and branch. The pipeline is ten times slower, so it
 * sees about one run in thirty of each block. From those, a block learns what a run of it takes,
 * and how much of a miss's latency it has to wait for. Its other runs are charged accordingly. */
#pragma once

#include "translator/core/thread.h"
#include "translator/instruments/simulation/attribution.h"
#include "translator/instruments/simulation/pipeline.h"
#include "translator/instruments/simulation/predictor.h"

enum simulated_part {
    SIMULATES_CACHES = 1,
    SIMULATES_BRANCHES = 2,
    SIMULATES_CYCLES = 4, /* which needs both of the others */
};

/* A mean in which the older samples count for less. */
struct running_mean {
    uint64_t sum, weight;
};

/* The ticks that have not yet made a whole cycle, for each version and each kind of cycle. */
struct spare_ticks {
    uint8_t of[2][AMOUNT_KERNEL_CYCLES + 1 - AMOUNT_FIRST_SIMULATED];
};

struct processor {
    const struct model *model;
    unsigned parts;
    struct thread *thread;
    struct spare_ticks *spare_ticks; /* the thread's */
    enum version version;            /* of the code that is being simulated */
    uint64_t amounts[AMOUNT_COUNT];  /* not yet in the thread's slab. Cycles are in ticks. */
    struct block_history *blocks, *previous; /* by number */
    int return_stack_depth;
    unsigned return_stack_entries;

    struct caches caches;
    struct predictor predictor;
    struct pipeline pipeline;
    int timed_blocks_left, warming_blocks_left;
    uint64_t prepaid; /* penalties that have been charged, and that the pipeline has yet to show */
    struct running_mean waited_share; /* for the blocks that have no samples of their own */

    /* The rest is only for a profile. Each entry of the log then has the thread's call node. */
    struct attribution *attribution;
    struct call_node *node;            /* of the last block whose run has begun */
    uint64_t first_location;           /* stands for the last instruction, before there is one */
    struct miss last_miss;             /* for a sample */
    uint64_t attributed[AMOUNT_COUNT]; /* the part of `amounts` that has been */
};

void processor_open(struct processor *processor, const struct model *model, unsigned parts);
void processor_close(struct processor *processor);

/* The number that a block writes to the log. */
static inline int32_t processor_log_number(uint32_t block, enum version version)
{
    return block << 1 | version;
}

/* These add to the amounts in the thread's slab. */
void processor_run(struct processor *processor, const uint64_t *log, const uint64_t *end);
/* For all the memory that one string instruction reads and writes. Either size may be 0.
 * `entry` is the instruction's in the log, or NULL. */
void processor_run_string(struct processor *processor, const uint64_t *entry, enum version version,
                          uint64_t source, uint64_t source_size, uint64_t target,
                          uint64_t target_size);
void processor_run_kernel(struct processor *processor, uint64_t ticks);
