/* Keeping threads out of translations whose original has changed, or might. All of this needs the
 * lock, and acts on the current cache.
 *
 * A dropped block is gone for good. A suspended one waits until a thread reaches its page, and
 * goes on if its bytes are the same and can't change unnoticed. So a JIT that adds to its code
 * keeps its translations, and pays only for the pages that it has run since the last time. */
#pragma once

#include "translator/core/cache.h"

void invalidate_block(struct block *block);
void invalidate_range(uint64_t start, uint64_t end);
void invalidate_all(void);

/* Drops only the blocks that compare their bytes before each run. */
void invalidate_checked(uint64_t start, uint64_t end);

/* Copies the block's original, so that suspending it need not read the program's memory. */
bool suspend_prepare(struct block *block);
/* The range must still be readable. `is_caller_inside` says that the calling thread will go on in
 * the middle of translated code. */
void suspend_range(uint64_t start, uint64_t end, bool is_caller_inside);
/* Resumes or drops each suspended block that starts in the address's page. */
void resume_page(uint64_t address);

/* Makes each thread that is in the cache trap before its next instruction. */
void evict_threads(void);
