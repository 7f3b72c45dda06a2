/* The program's system calls on events. Each takes the lock itself, and returns the call's result.
 * `serial` is that of the event whose descriptor the call names. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* For a call that the kernel is to make after all. */
#define CALL_IS_KERNELS (-1000)

long pmu_open(struct thread *thread, const long arguments[6]);
long pmu_read(uint64_t serial, void *buffer, size_t size);
long pmu_ioctl(struct thread *thread, uint64_t serial, const long arguments[6]);
long pmu_fcntl(struct thread *thread, uint64_t serial, const long arguments[6]);
long pmu_mmap(struct thread *thread, uint64_t serial, const long arguments[6]);
/* Answers poll, select, epoll_wait and their kin, and leaves any other call to the kernel. */
long pmu_wait(struct thread *thread, long number, const long arguments[6]);
long pmu_epoll_ctl(struct thread *thread, uint64_t serial, const long arguments[6]);
/* For prctl: the events that the thread has opened. */
void pmu_switch_opened(const struct thread *thread, bool is_enabled);
