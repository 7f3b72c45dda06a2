/* Counting only inside chosen functions. Code is translated twice: a thread that is outside runs
 * muted blocks, which weigh nothing, and crosses over where a function begins and ends. */
#pragma once

#include "translator/thread.h"

/* Whether the calling thread is to run muted blocks. */
bool gate_is_closed(void);
bool gate_may_close(void);
/* Comes after lookup_start. */
void gate_start(void);

/* Writes a jump to the other copy of the code at the address. */
void gate_emit_crossing(uint64_t address);
/* In a muted block at a function's first instruction, writes the jump to its counting twin. */
void gate_emit_entry(uint64_t address);
/* Returns, exceptions and longjmp all leave a function by an indirect branch, with the stack above
 * its frame. This writes the check for that, to come just before a lookup. */
void gate_emit_check(void);
/* For EXIT_ESCAPE. */
void gate_escape(const struct thread *thread);
