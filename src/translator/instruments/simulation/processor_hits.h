/* The loop over the blocks that hit the first level and need no more than their usual charge. This
 * is where the time goes, so it calls nothing, and is compiled apart for the usual settings. */
#pragma once

#include "translator/instruments/simulation/processor.h"

/* Returns the first entry that it has not run. `log` must be before `end`. */
typedef const uint64_t *hit_loop(struct processor *processor, const uint64_t *log,
                                 const uint64_t *end);

/* NULL if every block needs more. */
hit_loop *hit_loop_for(const struct processor *processor);
