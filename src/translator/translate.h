/* Copying the program's code into the cache, with a counter in each block. Needs the lock. */
#pragma once

#include "translator/cache.h"

/* Translates from the address, and on through direct branches. Returns the first block, or
 * NULL if the instruction there is not all in executable memory. */
struct block *translate(uint64_t address, bool with_entry);
