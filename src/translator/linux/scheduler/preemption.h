/* Ends a thread's turn after a number of its instructions, or as soon as it is seen to spin.
 *
 * Blocks count down, but only a checkpoint looks at the countdown: a backward branch that is taken,
 * an indirect jump or a system call. So where a turn ends depends on the program alone, and not on
 * how its code was cut into blocks and traces. */
#pragma once

#include "translator/core/thread.h"

/* Blocks count down only from a process's second thread or first reading of a clock on. */
extern bool preemption_is_on;
void preemption_start(void);

/* These need the turn. */

void preemption_begin_turn(struct thread *thread);
/* Lets the clock know what the thread has run. */
void preemption_charge(struct thread *thread);
/* Counts a system call as that many instructions, and as a checkpoint. */
void preemption_after_call(struct thread *thread, uint64_t instructions);
/* The thread says that it waits for another. */
void preemption_give_way(struct thread *thread);
/* The process is not merely spinning. */
void preemption_note_progress(void);

/* For the instruction with which a thread says that it spins. Call it without the turn. */
void preemption_pause(struct thread *thread);
