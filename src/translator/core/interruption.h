/* Recovers the program's own state from a point in the code cache at which a thread was
 * interrupted. All of this needs the lock. */
#pragma once

#include "translator/core/thread.h"

/* Makes the thread's registers, which were taken in the cache, the program's own, and leaves only
 * the instructions before that place counted. That works at a fault, and between two of the
 * program's instructions. Anywhere else it changes nothing and returns false. */
bool interruption_settle(struct thread *thread, bool is_fault);
/* The program's address for a place between two of its instructions, or else 0. */
uint64_t interruption_address(const struct cache *cache, uint64_t place);

/* The block's last instruction has been counted, but is still to run. */
void interruption_uncount_last(struct thread *thread, const struct block *block);
