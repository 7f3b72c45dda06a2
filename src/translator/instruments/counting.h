/* What counting does for other instruments. */
#pragma once

#include "translator/core/cache.h"

/* What `count` of the block's instructions add to each of the engine's counts, from `first` on. */
struct weights counting_weights(const struct cache *cache, const struct block *block, size_t first,
                                size_t count);
/* Only those of the recorded events, moved to the front. */
struct weights recorded_weights(struct weights all);
