/* Counting only inside chosen functions. Blocks count through GS, so a thread that is outside has
 * GS point at a slab that nobody reads. */
#pragma once

#include "translator/thread.h"

/* Points GS at the right slab for a thread that has just been attached. */
void gate_attach(struct thread *thread);
/* The stack pointer that ends the calling thread's function, or 0 if it is outside. */
uint64_t gate_frame(void);
/* Comes after cache_start_lookups. */
void gate_start(void);

/* Writes the code that takes a thread inside, at a function's first instruction. */
void gate_emit_entry(void);
/* Returns, exceptions and longjmp all leave a function by an indirect branch, with the stack above
 * its frame. This writes the check for that, to come just before a lookup. */
void gate_emit_check(void);
/* For EXIT_ESCAPE. */
void gate_escape(struct thread *thread);
