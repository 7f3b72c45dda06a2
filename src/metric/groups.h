/* Puts a metric's events in an event group, so that they are counted at the same times. */
#pragma once

#include "metric/metric.h"

/* Puts the events that the metrics need into `events`, and makes the steps refer to those and no
 * longer to the binder's inputs. Metrics share a group where its events still run together. */
int metrics_place_events(struct metrics *metrics, struct binder *binder, struct event_list *events,
                         tly_error *error);
