/* Ends a thread's turn after a number of its instructions.
 *
 * Every block counts those, but a turn ends only at a checkpoint: a backward branch that is taken,
 * an indirect jump or a system call. So where it ends depends on the program alone, and not on how
 * its code was cut into blocks and traces. The last resort, for a loop that has no checkpoint, is
 * a call, a return or a jump through a fixed pointer at the end of a trace. */
#pragma once

#include "translator/core/thread.h"

/* A change to these needs a new SCHEDULER_VERSION. */
enum {
    TURN_LENGTH = 1 << 22,      /* in instructions */
    LONGEST_INTERVAL = 1 << 15, /* in checkpoints, between two that enter the translator */
};

/* Blocks count nothing until the clock needs it, and have no checkpoints until preemption_start. */
extern bool preemption_counts_work;
void preemption_count_work(void);
void preemption_start(void);

/* These need the turn. */

void preemption_begin_turn(struct thread *thread);
/* Lets the clock know what the thread has run. */
void preemption_charge(struct thread *thread);
/* Counts a system call as that many instructions, and as a checkpoint. */
void preemption_after_call(struct thread *thread, uint64_t instructions);

/* For the instruction with which a thread says that it spins. Call it without the turn. */
void preemption_pause(struct thread *thread);
/* The checkpoint of a jump that the translator has emulated. Call it without the turn. */
void preemption_after_jump(struct thread *thread);
