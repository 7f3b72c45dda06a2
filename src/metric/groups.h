/* Planning groups, so that a metric's events are counted over the same stretches of time. */
#pragma once

#include "metric/metric.h"

/* Puts the events that the metrics need into `events`, and makes the steps refer to those and no
 * longer to the binder's inputs. Metrics share a group where its events still run together. */
int metrics_place_events(struct metrics *metrics, struct binder *binder, struct event_list *events,
                         tly_error *error);
