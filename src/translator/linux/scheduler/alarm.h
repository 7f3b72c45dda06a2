/* The timer of `alarm` and ITIMER_REAL, on the pinned clock. All of this needs the turn. */
#pragma once

#include "translator/core/thread.h"

/* Makes alarm, setitimer or getitimer. */
long alarm_call(struct thread *thread, long number, long arguments[6]);
/* NO_DEADLINE if it is not set. */
uint64_t alarm_deadline(void);
bool alarm_is_due(void);
/* For when it is due: sets it for the next time, if it has a period. The caller sends the signal.
 */
void alarm_expire(void);
void alarm_after_fork(void);

/* While every thread is in the kernel, the kernel's timer must stand in. It gets a margin if the
 * call is not expected to block, so that it seldom expires by chance. */
void alarm_lend(bool may_block);
/* Lends it, with its period, for the next program to inherit. */
void alarm_before_exec(void);
void alarm_take_back(void);
