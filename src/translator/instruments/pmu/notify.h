/* The signals that an overflow sends. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* For one of the calling thread's counters. `is_last` says that the event has disabled itself. */
void notify_overflow(const struct event *event, bool is_last, uint64_t address);
