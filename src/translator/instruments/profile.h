/* What the profile does for other instruments. This needs the lock. */
#pragma once

#include "translator/core/cache.h"

/* Adds an entry that `is_work`, and returns the room for its `size` bytes. */
uint8_t *profile_add_work(struct cache *cache, uint64_t address, uint32_t counter, size_t size);
