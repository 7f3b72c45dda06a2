/* The arena is the memory that the translators share with the runner, which is the Tallyho process
 * that started them. This is the runner's side. The measured program can overwrite the arena, so
 * every number from it is checked before it is used as an index or an offset. */
#pragma once

#include "exact/engine.h"

/* What a task had run at each pause, less what it had run at each resumption. Add the present
 * figure, unless the engine is paused, to get what ran while it was enabled. */
struct pause_balance {
    int64_t counts[TASK_COUNTS];
    ARRAY(int64_t) runs; /* by block, if there is a profile */
};

struct exact_engine {
    int segment, snapshot_folder;
    struct arena *arena;
    uint32_t slab_count;
    struct exact_options options;
    struct launch_options former; /* the caller's own */
    ARRAY(char *) variables;
    char *engine_variable;
    ARRAY(struct pause_balance) balances; /* by task */
    bool is_paused;
    struct responder *responder;
    struct code_mappings *code_mappings;
    struct benchmark_functions *benchmark_functions;
    char translator[MAX_PATH_SIZE];
};

/* Creates the segment, sets `arena` and `slab_count`, and returns the segment's number. */
int arena_create(struct exact_engine *engine, tly_error *error);

/* Tasks are numbered from 1 up to this. */
size_t arena_last_task(const struct exact_engine *engine);
/* NULL if there is no such slab. */
const void *arena_checked_slab(const struct exact_engine *engine, uint32_t number);
/* The bytes from an untrusted offset to the end of its slab, or 0 if it is not valid. */
size_t arena_room_at(const struct exact_engine *engine, uint64_t offset, size_t alignment);
/* Gives back the whole pages among those bytes, which are in a checked slab. */
void arena_release(const void *start, size_t size);
/* What the task's thread has run so far. Returns whether it has ended. */
bool arena_read_task(const struct exact_engine *engine, const struct arena_task *task,
                     uint64_t totals[TASK_COUNTS]);
