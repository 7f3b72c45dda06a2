/* A PMU with six counters that plays back a trace, so that estimates can be set beside the truth.
 */
#pragma once

#include "base/array.h"

#include <stdint.h>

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
    double truth, value, low, high;
    double by_kernel; /* perf's figure: the kernel moves on by one event each 4 ms tick */
};

typedef ARRAY(struct replayed) replayed_list;

/* Appends a result for each estimate. `way` is one of:
 *
 *   own        Tallyho takes the time slices
 *   intervals  the same, in intervals of 100 ms
 *   ratios     the same, for metrics that divide each odd event by the one before
 *   kernel     the kernel takes the time slices
 *   taken      four events, and others take three of the counters half-way
 *   session    a session of the calling thread, read every 10 ms
 *   once       the same, read only at the end
 *   region     a region with a call each millisecond; a process must keep to one `event_count` */
void replay(const trace_rows *trace, size_t event_count, const char *way, replayed_list *results);
