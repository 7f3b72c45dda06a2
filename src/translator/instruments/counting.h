/* What counting does for other instruments. */
#pragma once

#include "translator/core/thread.h"

/* What `count` of the block's instructions add to each of the engine's counts, from `first` on. */
struct weights counting_weights(const struct cache *cache, const struct block *block, size_t first,
                                size_t count);
/* Only those of the recorded events, moved to the front. */
struct weights recorded_weights(struct weights all);
/* All that the calling thread has run. It must not hold the lock. */
void counting_read_own(struct thread *thread, uint64_t counts[TASK_COUNTS]);
