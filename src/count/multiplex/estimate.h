/* Converts readings to counts, and scales those of multiplexed events. */
#pragma once

#include "count/meter.h"

/* An event that had a counter for less than this share of the time gets no estimate. */
#define LEAST_COVERAGE 0.01

/* The count of an event over the span that the subtotal covers. An estimate has the widest
 * interval, which bounds.h can narrow. Safe in a signal handler. */
tly_count estimate_count(const struct event *event, const struct subtotal *subtotal);

struct row estimate_row(const struct event_list *events, const struct subtotal *subtotal);

/* For an event that no meter reported on. */
struct subtotal subtotal_of_absent(const struct event *event, size_t index);
