/* One counter's notifications: its ring, its periods, and the account of what is due. The counter
 * that notifies is the one that counts, so the two can't drift apart. */
#pragma once

#include "count/self/own_thread.h"
#include "os/perf/ring.h"

#include <tallyho/notify.h>

struct watch {
    tly_session *session;
    size_t slot;
    tly_notify_options options; /* its callback is NULL if the slot does not notify */
    struct ring ring;
    uint64_t random;
    uint64_t period;
    /* Periods of this length began at this count, when so many had ended. */
    uint64_t origin, due_at_origin;
    uint64_t delivered, missed;
};

/* Makes the slot's attribute one that notifies, for own_thread_reopen. */
void watch_configure(struct watch *watch, const tly_notify_options *options);
/* Maps the reopened counter's ring, and begins its first period. */
int watch_attach(struct watch *watch, tly_error *error);

/* These are signal-safe. */
int watch_fd(const struct watch *watch);
/* Returns 0 or a negative errno value. */
int watch_set_period(struct watch *watch, uint64_t period);
uint64_t watch_due(const struct watch *watch);
/* Calls back for each waiting record, and returns how many. */
int watch_deliver(struct watch *watch);
