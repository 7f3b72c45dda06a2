/* Under PIN_CPUS, the program sees a machine with a fixed number of CPUs. Its threads have affinity
 * masks of those, and each is said to run on the first CPU of its mask. The kernel goes on running
 * them on any real one. */
#pragma once

#include "translator/core/thread.h"

/* For sched_getaffinity, sched_setaffinity, getcpu and sysinfo. */
long pinned_cpus_call(struct thread *thread, long number, const long arguments[6]);

unsigned pinned_cpu_of(const struct arena_task *task);
