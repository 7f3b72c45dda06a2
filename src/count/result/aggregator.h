/* Turns the meters' running totals into rows. Parts add up to the total and intervals to the whole
 * run, because all are sums and differences of the same readings. */
#pragma once

#include "count/multiplex/rate_stats.h"

struct history {
    struct scatter whole, recent; /* since the start, and since the last interval */
};

struct ledger_entry {
    struct tally now;
    struct reading before;   /* at the end of the last interval */
    struct history *history; /* NULL until it has waited for a counter */
    bool is_reported, is_closed;
};

/* A zeroed one, given its events, is ready. */
struct ledger {
    const struct event_list *events;
    ARRAY(struct ledger_entry) entries; /* for each part, one for each event; the total's first */
    struct intern parts;
    uint64_t updates;
};

/* Replaces the running totals. Frequent updates narrow the estimates' intervals. `is_shuffled` is
 * as in `struct moment`. */
int ledger_update(struct ledger *ledger, const tally_list *tallies, bool is_shuffled,
                  tly_error *error);

/* Append rows for each part and then for the total: since the start, or since the last interval. */
int ledger_totals(const struct ledger *ledger, row_list *rows, tly_error *error);
int ledger_interval(struct ledger *ledger, uint64_t time_ns, row_list *rows, tly_error *error);
void ledger_free(struct ledger *ledger);
