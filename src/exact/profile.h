/* Where the instructions were: how often each thread ran each straight run of code. */
#pragma once

#include "exact/engine.h"

/* Blocks may overlap, so an instruction's count is the sum over the blocks that hold it. */
struct exact_block {
    pid_t pid, tid;
    const char *command;
    uint32_t image; /* differs for each address space: after a fork, and after an exec */
    /* The mapping that holds it. The path is "[vdso]" or "//anon" where there is no file. */
    const char *path;
    uint64_t mapping_start, mapping_size, mapping_offset;
    uint64_t mapped_ns;          /* on CLOCK_REALTIME; 0 if there is no file */
    uint64_t address;            /* of the first instruction */
    const uint8_t *instructions; /* for the two functions below */
    uint8_t branch_counts;
    size_t instruction_count;
    uint64_t runs; /* above 0 */
    /* If it is not 0, this stands only for those amounts of work, and `runs` may count its lanes or
     * rounds. The instructions come in another block too. */
    uint64_t work_counts;
};

static inline size_t exact_instruction_stride(const struct exact_block *block)
{
    return 1 + __builtin_popcountll(block->work_counts) * sizeof(uint16_t);
}

static inline size_t exact_instruction_length(const struct exact_block *block, size_t place)
{
    return block->instructions[place * exact_instruction_stride(block)] & PROFILE_LENGTH_MASK;
}

/* What one run of that instruction adds to the sum of those counts, if they are exact. */
unsigned exact_instruction_weight(const struct exact_block *block, size_t place, uint64_t counts);

/* The block and its strings last only for the call. */
typedef int exact_block_visitor(void *context, const struct exact_block *block, tly_error *error);

/* Pauses or resumes both the counts and the profile. Calls must not overlap each other, or a
 * reading of either. */
int exact_enable(struct exact_engine *engine, bool is_on, tly_error *error);
/* Forgets what one task, from 0, has run so far. The engine must not be paused, and needs
 * `may_pause` if it keeps a call graph. */
int exact_profile_zero(struct exact_engine *engine, size_t task, tly_error *error);
/* The part of a count or of a block's runs that fell outside pauses. See `struct pause_balance`. */
uint64_t exact_while_enabled(const struct exact_engine *engine, uint64_t all, int64_t balance);

/* After the end of the run: keeps the tasks' profiles and trees in place, and gives the number of
 * tasks. Fails, with the cause, if some of the command could not be translated. */
int exact_profile_hold(struct exact_engine *engine, size_t *task_count, tly_error *error);
/* Visits the blocks of one of those tasks, from 0. There are none without `keeps_profile`. */
int exact_profile_visit_task(const struct exact_engine *engine, size_t task,
                             exact_block_visitor *visit, void *context, tly_error *error);

/* A task that has ended can be visited from `on_mapping` too, unless the profile `may_pause`. */
size_t exact_task_count(const struct exact_engine *engine);
bool exact_task_has_ended(const struct exact_engine *engine, size_t task);
/* The earlier task whose tree this one took over at a flush of the code cache, or SIZE_MAX. */
size_t exact_task_giver(const struct exact_engine *engine, size_t task);
/* Frees an ended task's blocks and tree, which later visits then do not find. A task that passed
 * its tree on is freed with the last one that had it. */
void exact_task_release(const struct exact_engine *engine, size_t task);
