/* How the triggers affect the status and reason of the counts. */
#pragma once

#include "trigger/tracker.h"

struct trigger_status {
    tly_status status;
    const char *reason; /* or NULL; it lives as long as the tracker */
    bool is_by_thread;
    bool has_triggers; /* there are triggers, and not only calls to count */
    bool has_stops;    /* breakpoints were hit while threads were being counted */
    struct intern *texts;
};

struct trigger_status trigger_status_of(struct tracker *tracker,
                                        const struct trigger_options *options, bool is_last);
void trigger_status_apply(const struct trigger_status *outcome, const struct event *event,
                          struct subtotal *subtotal);
