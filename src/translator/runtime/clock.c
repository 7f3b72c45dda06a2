#include "translator/runtime/clock.h"

#include "translator/runtime/system.h"

bool clock_may_fault;

uint64_t kernel_time(clockid_t clock)
{
    struct timespec time = {0};
    SYSTEM(clock_gettime, clock, &time);
    return nanoseconds_of(time);
}

/* libc passes this straight to the vDSO, which needs no leave from a seccomp filter. */
uint64_t real_time_on(clockid_t clock)
{
    struct timespec time = {0};
    if (clock_may_fault)
        return kernel_time(clock);
    clock_gettime(clock, &time);
    return nanoseconds_of(time);
}
