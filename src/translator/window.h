/* Starting and stopping. While the command has one thread, the window is private: that thread
 * crosses between counting and muted blocks by itself. Once it is shared, all threads run counting
 * blocks, and at each start or stop the runner takes a reading of them all. */
#pragma once

#include "translator/cache.h"
#include "translator/thread.h"

/* These two need the lock. */
/* Writes what a start or a stop at this instruction does. */
void window_emit_mark(unsigned actions, uint64_t address);
/* Writes an exit that is taken if RCX is not 0 and one of the actions is awaited. Either way, RCX
 * then gets the value that was saved in SLOT_RCX. */
void window_emit_exit(unsigned actions, enum exit_kind kind, uint64_t address);

/* Takes the awaited action, if it is among these. True if the thread must then cross over. */
bool window_act(struct thread *thread, unsigned actions);
/* Comes before all that needs every block counted. True if the window was private, so that the
 * thread must leave the block that it is in. */
bool window_share(const struct thread *thread);
