/* Writing a block's counter, at the cache's cursor. Each way sets the block's counter_end. */
#pragma once

#include "translator/draft.h"

struct counter_place {
    size_t
        step; /* before which counting is cheapest, or the block's `count` if it is cheap nowhere */
    unsigned spare; /* NO_REGISTER where the flags are dead */
};

/* An instruction that touches memory comes second: if it faults, the handler sees flags that it was
 * to overwrite. */
struct counter_place counter_place(const struct draft *draft);
void counter_emit_with_flags(struct draft *draft);
void counter_emit_with_register(struct draft *draft, unsigned spare);
/* For a block that had no better place for its counter. */
void counter_emit_if_missing(struct draft *draft);
/* For the blocks that must compare something before they run, and so save the flags. */
void counter_emit_prologue(struct draft *draft);

/* These count a block that is left by a side exit, and set nothing. */
void counter_emit_using(uint8_t **at, const struct draft *draft, unsigned spare);
void counter_emit_on_the_way(uint8_t **at, const struct draft *draft, uint64_t destination);

/* From now on, blocks also set thread_slab.has_run. */
void counters_mark_groups(void);
