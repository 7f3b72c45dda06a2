/* What the engine can pin: that is, show the program in the same way on every run and machine. */
#pragma once

#include <stdint.h>

#define PIN_NAMES "threads|clock|cpus|environment|date|all" /* in the order of the bits */

/* Baselines record it. Raise it with any change to translator/linux/scheduler/ that can move a
 * count, such as the length of a turn or the speed of the clock. */
#define SCHEDULER_VERSION 1

enum pin {
    PIN_THREADS = 1,     /* a process's threads take turns, by instruction count */
    PIN_CLOCK = 2,       /* time passes with the work that is done; needs PIN_THREADS */
    PIN_CPUS = 4,        /* there are `cpu_count` of them */
    PIN_ENVIRONMENT = 8, /* it is sorted, and its size does not move the stack */
    PIN_ALL = 15,
    PIN_DATE =
        16, /* the clock starts at `date`; not in PIN_ALL, since programs need the real one */
};

enum {
    USUAL_PINNED_CPUS = 4,
    USUAL_PINNED_DATE = 1735689600, /* 2025-01-01 in UTC */
    INSTRUCTIONS_PER_NS = 4,        /* on the pinned clock */
    MAX_PINNED_CPUS = 64
};

struct pins {
    uint32_t mask;
    uint32_t cpu_count;   /* 0 without PIN_CPUS */
    uint32_t date;        /* in seconds since 1970; 0 for the real one */
    uint32_t heap_offset; /* moves the first break, to show what depends on its place */
};

/* What a command has used that can make its counts differ from run to run, unless it is pinned. */
enum variation_source {
    VARIES_BY_THREADS = PIN_THREADS,
    VARIES_BY_CLOCK = PIN_CLOCK,
    VARIES_BY_DATE = PIN_DATE, /* on the pinned clock */
    VARIES_BY_RANDOM_DEVICE = 0x20,
    VARIES_BY_PIPE = 0x40,
    VARIES_BY_PROCESS = 0x80,
    VARIES_BY_ADDRESSES = 0x100,
    VARIES_BY_START_BYTES = 0x200, /* AT_RANDOM */
    VARIES_BY_DIRECTORY = 0x400,   /* it asked where it is, which differs only between runners */
    VARIES_BY_GETRANDOM = 0x800,
    VARIES_BY_TIMER = 0x1000, /* one that the pinned clock does not drive */
};
