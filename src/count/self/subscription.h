/* Overflow notifications for one counter: its ring buffer, its period, and how many callbacks are
 * due. The same counter counts and notifies, so the two can't drift apart. */
#pragma once

#include "count/self/own_thread.h"
#include "os/perf/ring.h"

#include <tallyho/notify.h>

struct subscription {
    tly_session *session;
    size_t spec;
    tly_notify_options options; /* its callback is NULL if the spec does not notify */
    struct ring ring;
    uint64_t random;
    uint64_t period;
    /* The count at which the current period was set, and how many periods had ended by then. */
    uint64_t origin, due_at_origin;
    uint64_t delivered, missed;
};

/* Makes the spec's attribute one that notifies, for own_thread_reopen. */
void subscription_configure(struct subscription *subscription, const tly_notify_options *options);
/* Maps the reopened counter's ring, and begins its first period. */
int subscription_attach(struct subscription *subscription, tly_error *error);

/* These are signal-safe. */
int subscription_fd(const struct subscription *subscription);
/* Returns 0 or a negative errno value. */
int subscription_set_period(struct subscription *subscription, uint64_t period);
uint64_t subscription_due(const struct subscription *subscription);
/* Calls back for each waiting record, and returns how many. */
int subscription_deliver(struct subscription *subscription);
