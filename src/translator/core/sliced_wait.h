/* For an instrument that answers for some of the descriptors in a call of poll, select, epoll_wait
 * or their kin. */
#pragma once

#include "translator/linux/scheduler/poll_call.h"

/* After a slice, it may correct the call's results and `ready`, which is their number. Before the
 * next slice, `ready` is NULL. What it returns is ignored. */
typedef bool wait_visitor(struct thread *thread, long number, const long arguments[6], long *ready);

/* Makes the program's call in slices of a tenth of a second, until something is ready or its time
 * is up. Call it without the lock. */
long sliced_wait(struct thread *thread, long number, const long arguments[6], wait_visitor *visit);
