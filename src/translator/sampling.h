/* A sample at every Nth instruction of each thread. Blocks then have no counters, and count down
 * instead; each sampled instruction is counted as a block of its own. All of this needs the lock.
 */
#pragma once

#include "translator/cache.h"

/* For EXIT_SAMPLE: takes the samples that lie in the block that the calling thread is about to
 * run. The thread then starts it again, past its marks. */
void sampling_take(const struct block *block);
/* The block's instructions from `first` on were counted down, but did not run. */
void sampling_take_back(const struct block *block, size_t first);
