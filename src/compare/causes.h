/* Divides a change in simulated cycles among its causes. */
#pragma once

#include "compare/series.h"

/* The details that this needs, besides instructions. */
#define CAUSE_EVENTS                                                                               \
    "retiring-cycles,core-bound-cycles,memory-bound-cycles,frontend-bound-cycles,"                 \
    "bad-speculation-cycles,cycles:k,syscalls"

enum cause_kind {
    CAUSE_INSTRUCTIONS,
    CAUSE_STALLS, /* on slow instructions and chains of dependencies */
    CAUSE_CACHE_MISSES,
    CAUSE_MISPREDICTIONS,
    CAUSE_SYSTEM_CALLS,
    CAUSE_PAGE_FAULTS, /* or the bytes of system calls, if there were as many as before */
    CAUSE_KINDS
};

struct cause {
    enum cause_kind kind;
    int64_t cycles;
};

/* The largest comes first, and they add up to the change. */
struct causes {
    struct cause list[CAUSE_KINDS];
    size_t count;
};

/* There are none if either side lacks one of the events. */
struct causes causes_find(const series_list *a, const series_list *b);
