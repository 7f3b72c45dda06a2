/* What the triggers mean for the numbers that were counted under them. */
#pragma once

#include "trigger/tracker.h"

struct verdict {
    tly_status status;
    const char *reason; /* or NULL; it lives as long as the tracker */
    bool is_by_thread;
    bool is_gated;  /* there are triggers, and not only calls to count */
    bool has_stops; /* breakpoints were hit while threads were being counted */
    struct intern *texts;
};

struct verdict verdict_of(struct tracker *tracker, const struct trigger_options *options,
                          bool is_last);
void verdict_apply(const struct verdict *verdict, const struct event *event, struct tally *tally);
