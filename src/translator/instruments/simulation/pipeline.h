/* An out-of-order core. Instructions enter in order, as its width and window allow. Each starts
 * once its inputs and its unit are ready, and they retire in order. All times are in ticks. */
#pragma once

#include "translator/core/operation.h"
#include "translator/instruments/simulation/caches.h"

/* When a line that missed will be there. */
struct arrival {
    uint64_t place, time;
};

struct recent_store {
    uint64_t start, end;     /* its bytes */
    uint64_t ready, retired; /* when its data is there, and when it may go to the cache */
};

struct pipeline {
    uint64_t entered, retired; /* the latest instruction */
    uint64_t finished;         /* its result */
    uint64_t last_taken_branch;
    uint32_t ticks_per_slot;
    uint32_t next_in_window, next_miss;
    uint64_t stack_pointer; /* only its changes are right */
    uint64_t ready[OPERATION_REGISTERS];
    uint64_t unit_free[UNIT_COUNT], level_free[LEVEL_COUNT], store_free;
    uint64_t window[MAX_MODEL_WINDOW], misses[MAX_MODEL_MISSES]; /* when each place is free again */
    uint64_t set_free[64]; /* for lines that lie a multiple of a page apart */
    struct arrival lines[256];
    struct recent_store stores[256]; /* the last to each four bytes */
};

/* Empties it, after a stretch that it has not seen. */
void pipeline_restart(struct pipeline *pipeline, const struct model *model);
void pipeline_mispredict(struct pipeline *pipeline, const struct model *model);
void pipeline_take_branch(struct pipeline *pipeline, const struct model *model,
                          enum instruction_kind kind);

/* `miss` is NULL unless the address missed the first level. Returns for how long that held up
 * retirement. */
uint64_t pipeline_run(struct pipeline *pipeline, const struct model *model,
                      const struct operation *operation, uint64_t address, const struct miss *miss);
