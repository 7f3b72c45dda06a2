/* Telling a thread that spins from one that works, and what its spinning does to the clock. All of
 * this needs the turn. */
#pragma once

#include "translator/core/thread.h"

/* The first two return the number of checkpoints after which the thread is to be probed. */
uint64_t spins_begin_turn(struct thread *thread);
/* For a thread at a checkpoint. One that spins gives up its turn. */
uint64_t spins_probe(struct thread *thread);
/* For a thread that says that it spins. */
void spins_give_way(struct thread *thread);
/* The process has done more than spin. */
void spins_note_progress(void);
