/* The kernel's clocks, in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

/* As the kernel numbers it. */
#define THREAD_CPU_CLOCK(tid) ((clockid_t)(~(unsigned)(tid) << 3 | 6))

enum {
    NS_PER_SECOND = 1000000000,
};

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND};
}

static inline struct timeval timeval_of(uint64_t nanoseconds)
{
    return (struct timeval){nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND / 1000};
}

/* A time of over a century becomes UINT64_MAX. */
static inline uint64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec >> 32 ? UINT64_MAX : time.tv_sec * (uint64_t)NS_PER_SECOND + time.tv_nsec;
}

static inline uint64_t nanoseconds_of_timeval(struct timeval time)
{
    return nanoseconds_of((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

/* The program has asked for a signal when the processor's clock is read, as the vDSO does. */
extern bool clock_may_fault;

/* These two read one of the kernel's clocks: by a system call, and if possible without one. */
uint64_t kernel_time(clockid_t clock);
uint64_t real_time_on(clockid_t clock);

static inline uint64_t real_time(void)
{
    return real_time_on(CLOCK_MONOTONIC);
}
