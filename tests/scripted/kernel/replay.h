/* A PMU with six counters that plays back a trace, so that estimates can be set beside the truth.
 */
#pragma once

#include "base/array.h"

#include <tallyho/types.h>

enum {
    REPLAY_COLUMNS = 8,
    REPLAY_MOST_EVENTS = 24
};

/* Each row is what happened in one millisecond. Event number i counts column i % REPLAY_COLUMNS. */
struct trace_row {
    uint64_t counts[REPLAY_COLUMNS];
};

typedef ARRAY(struct trace_row) trace_rows;

struct replayed {
    double truth;
    tly_count ours;
    double by_kernel; /* perf's figure: the kernel moves on by one event each 4 ms tick */
};

void replay(const trace_rows *trace, size_t event_count, struct replayed *results);
