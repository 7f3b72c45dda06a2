#include "translator/linux/steady_clock.h"

#include "translator/runtime/clock.h"
#include "translator/runtime/system.h"

#include <time.h>

enum {
    PAUSE_NS = 200000,
    MAX_PAUSES = 100,
    LAST_SAFE_NS = 1000000000 - PAUSE_NS,
};

/* libc passes these calls straight to the vDSO, which touches no vector register. */
static bool is_turning_over(clockid_t fine_clock, clockid_t coarse_clock)
{
    struct timespec fine, coarse;
    clock_gettime(coarse_clock, &coarse);
    clock_gettime(fine_clock, &fine);
    return fine.tv_sec != coarse.tv_sec || fine.tv_nsec > LAST_SAFE_NS;
}

void steady_clock_await(void)
{
    for (int pauses = 0; pauses < MAX_PAUSES && !clock_may_fault; pauses++) {
        if (!is_turning_over(CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE) &&
            !is_turning_over(CLOCK_REALTIME, CLOCK_REALTIME_COARSE))
            return;
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS});
    }
}
