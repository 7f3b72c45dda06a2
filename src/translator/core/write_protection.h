/* Hot code in writable memory. The translator makes its page read-only, so that its blocks need not
 * compare their bytes. A write lifts that protection and suspends the blocks, and it comes back
 * when a thread next reaches them. A page on which that happens too often goes back to checked
 * blocks, for longer each time.
 *
 * All of this needs the lock, unless it says otherwise. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

void write_protection_start(void);
/* Whether any page is protected or soon may be. It needs no lock. */
bool write_protection_is_in_use(void);
/* Whether the byte at the address can change with no notice to the translator. */
bool write_protection_leaves_volatile(const struct mapping *mapping, uint64_t address);

/* Comes first in a block, and finds the pages whose checked blocks are hot. */
void write_protection_emit_countdown(struct translation *translation);
/* A thread has reached the address. Protects its page, if that is due. */
void write_protection_reach(uint64_t address);
/* For a range that the kernel is about to write to, or to map anew. */
void write_protection_lift(uint64_t start, uint64_t end);

/* The rest take the lock themselves. */

/* For translated code that was refused a write to the address. True if it may try again. */
bool write_protection_take_fault(uint64_t address);
/* For a range that may be written at any time, by something that can't take a fault. */
void write_protection_forbid(uint64_t start, uint64_t size);
/* Lifts it everywhere, until a page turns hot again. */
void write_protection_withdraw(void);
/* Lifts it everywhere, for good. */
void write_protection_stop(void);
