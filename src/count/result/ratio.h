/* The ratio that perf shows beside a count, such as instructions per cycle. */
#pragma once

#include "count/result/row.h"

/* On task-clock, which then gives neither a frequency nor a number of busy CPUs. */
#define NOTE_IDLE_TIME "on whole CPUs, the time includes that in which they were idle"

struct ratio {
    double value;
    const char *unit; /* as perf words it; NULL if there is no such figure */
    bool is_estimated;
};

/* `part` holds `row` and the other rows of its part. `elapsed_ns` may be 0. */
struct ratio ratio_of(const struct row *row, const struct row *part, size_t part_size,
                      uint64_t elapsed_ns);
