/* Hot code in writable memory. Its page is *guarded*: the translator makes it read-only, so that
 * its blocks need not compare their bytes. A write lifts the guard and suspends the blocks, and the
 * guard comes back when a thread next reaches them. A page on which that happens too often goes
 * back to checked blocks, for longer each time.
 *
 * All of this needs the lock, unless it says otherwise. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

void guards_start(void);
/* Whether any page is guarded or soon may be. It needs no lock. */
bool guards_are_in_use(void);
/* Whether the byte at the address can change with no notice to the translator. */
bool guards_leave_volatile(const struct mapping *mapping, uint64_t address);

/* Comes first in a block, and finds the pages whose checked blocks are hot. */
void guards_emit_countdown(struct translation *translation);
/* A thread has reached the address. Guards its page, if that is due. */
void guards_reach(uint64_t address);

/* For translated code that was refused a write to the address. True if it may try again. It takes
 * the lock itself. */
bool guards_take_fault(uint64_t address);
/* For a range that the kernel is about to write to, or to map anew. */
void guards_lift(uint64_t start, uint64_t end);
/* For one that may be written at any time, by something that can't take a fault. It takes the lock
 * itself. */
void guards_forbid(uint64_t start, uint64_t size);
/* These two take the lock themselves, and lift every guard. After the first, a page has to turn hot
 * again. The second is for good. */
void guards_withdraw(void);
void guards_stop(void);
