/* Hardware breakpoints, as perf_event takes them. */
#pragma once

#include "os/perf/kernel.h"

#include <linux/hw_breakpoint.h>

struct breakpoint {
    uint64_t address;
    unsigned access; /* HW_BREAKPOINT_X and so on */
    unsigned length;
};

#if defined(__x86_64__)
#define BREAKPOINT_WATCHES_READS false
#else
#define BREAKPOINT_WATCHES_READS true
#endif

static inline struct breakpoint breakpoint_on_code(uint64_t address)
{
#if defined(__x86_64__)
    return (struct breakpoint){address, HW_BREAKPOINT_X, sizeof(long)};
#else
    return (struct breakpoint){address, HW_BREAKPOINT_X, HW_BREAKPOINT_LEN_4};
#endif
}

/* It counts the hits in user mode. */
static inline struct perf_event_attr breakpoint_attr(struct breakpoint breakpoint)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = breakpoint.access,
        .bp_addr = breakpoint.address,
        .bp_len = breakpoint.length,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
}
