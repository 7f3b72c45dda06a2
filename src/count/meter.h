/* A meter is one way of counting: perf_event, the scheduler's accounts, the exact engine, or
 * breakpoints. Each takes the events that it can count and reports running totals. The ledger turns
 * those into intervals, splits, totals and estimates, the same way for all. */
#pragma once

#include "count/row.h"

/* Running totals. A meter that never multiplexes leaves both times equal, or 0. */
struct reading {
    uint64_t raw;
    uint64_t enabled_ns; /* for how long it could have been counted */
    uint64_t running_ns; /* for how long it was */
};

/* What one event has counted in one part of the target since the start. */
struct tally {
    size_t event; /* its place in the event list */
    /* Of the kind that was asked for, or SPLIT_NONE. The ledger adds up tallies of one split. */
    struct split split;
    struct reading reading;
    tly_status status; /* TLY_COUNTED if there is a reading; the ledger decides on estimates */
    tly_source source;
    bool is_user_only;
    const char *reason; /* must live as long as the meter */
};

typedef ARRAY(struct tally) tally_list;

struct meter {
    /* Appends a tally for each of its events in each part of the target, ended parts included.
     * `is_last` comes after target_finish. */
    int (*read)(struct meter *meter, bool is_last, tally_list *tallies, tly_error *error);
    void (*close)(struct meter *meter);
};
