/* Telling whether another of the process's threads is blocked in the kernel, or only slow. */
#pragma once

#include "translator/core/thread.h"

enum kernel_state {
    KERNEL_RUNNING, /* or waiting for a CPU */
    KERNEL_ASLEEP,  /* or gone */
    KERNEL_HELD,    /* as by a disk, a vfork or a tracer */
};

/* A descriptor far above the program's own, or 0. */
int kernel_state_open(int tid);
enum kernel_state kernel_state_read(int file);

/* It starts as 0. */
struct stall {
    uint64_t cpu_time, since;
};

/* For calling now and then: whether the thread has been blocked since the last time. */
bool kernel_state_is_stalled(const struct thread *thread, struct stall *stall);
