/* Converts the meters' running totals into rows. Parts add up to the total and intervals to the
 * whole run, because all are sums and differences of the same readings. */
#pragma once

#include "count/multiplex/rate_stats.h"

struct history {
    struct rate_stats whole, recent; /* since the start, and since the last interval */
};

struct aggregate {
    struct subtotal now;
    struct reading before;   /* at the end of the last interval */
    struct history *history; /* NULL until it has waited for a counter */
    bool is_reported, is_closed;
};

/* A zeroed one, given its events, is ready. */
struct aggregator {
    const struct event_list *events;
    ARRAY(struct aggregate) entries; /* for each part, one for each event; the total's first */
    struct intern parts;
    uint64_t updates;
};

/* Replaces the running totals. Frequent updates narrow the estimates' intervals. `is_shuffled` is
 * as in `struct read_stamp`. */
int aggregator_update(struct aggregator *aggregator, const subtotal_list *subtotals,
                      bool is_shuffled, tly_error *error);

/* Append rows for each part and then for the total: since the start, or since the last interval. */
int aggregator_totals(const struct aggregator *aggregator, row_list *rows, tly_error *error);
int aggregator_interval(struct aggregator *aggregator, uint64_t time_ns, row_list *rows,
                        tly_error *error);
void aggregator_free(struct aggregator *aggregator);
