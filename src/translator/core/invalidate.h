/* Keeping threads out of translations whose original has changed, or might. All of this needs the
 * lock, and acts on the current cache.
 *
 * A dropped block is gone for good. A suspended one is dropped only if a thread reaches it, or if
 * its bytes differ when it is resumed. So a JIT that makes its code writable for a moment, to add
 * to it, keeps its translations. */
#pragma once

#include "translator/core/cache.h"

void invalidate_block(struct block *block);
void invalidate_range(uint64_t start, uint64_t end);
void invalidate_all(void);

/* Drops only the blocks that compare their bytes before each run. */
void invalidate_checked(uint64_t start, uint64_t end);

/* The range must still be readable. */
void suspend_range(uint64_t start, uint64_t end);
/* For memory that is executable, and can't change with no system call. */
void resume_range(uint64_t start, uint64_t end);

/* Makes each thread that is in the cache trap before its next instruction. */
void evict_threads(void);
