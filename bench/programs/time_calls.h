#pragma once

#include "os/clock.h"

/* The thread's mean CPU time for the expression and its loop, in nanoseconds, after one call to
 * warm up. In the arm64 guest that is its number of instructions. */
#define TIME_CALLS(calls, expression)                                                              \
    ({                                                                                             \
        long count_ = (calls);                                                                     \
        (void)(expression);                                                                        \
        uint64_t start_ = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);                                  \
        for (long left_ = count_; left_; left_--)                                                  \
            (void)(expression);                                                                    \
        (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_) / (double)count_;                \
    })
