/* Compiles a metric's definition into steps that refer only to events. It inlines other metrics,
 * and evaluates whatever depends only on the machine, so that a branch that is not taken needs no
 * counters. */
#pragma once

#include "event/event.h"
#include "metric/formula.h"
#include "metric/library.h"

struct bound_metric {
    step_list steps;
    int result;
};

/* Start with `inputs` zeroed. */
struct binder {
    struct metric_library *library;
    bool is_system_wide, simulates;
    const char *modifiers;    /* for the events that are bound next, or NULL */
    struct event_list inputs; /* each event once, whatever its spellings */
};

/* The steps' `event` is an index in `inputs`. Fails with -ENOTSUP if this machine lacks something
 * that the metric needs. The caller frees the steps in any case. */
int binder_bind(struct binder *binder, enum metric_origin origin,
                const struct metric_definition *metric, struct bound_metric *bound,
                tly_error *error);
