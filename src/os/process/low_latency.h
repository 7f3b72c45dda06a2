#pragma once

#include <stdint.h>

/* What low_latency_request changed. A zeroed one has nothing to restore. */
struct latency_settings {
    long slack_ns;
    uint64_t slice_ns;
};

/* Asks that the calling thread be woken on time, even on a busy CPU. It needs no privilege, and
 * gains no more CPU time. Children would inherit it, so restore it before starting one. */
struct latency_settings low_latency_request(void);
void low_latency_restore(const struct latency_settings *earlier);
/* For a thread that must not fall behind. With privilege, it also takes the highest priority. */
void low_latency_raise_priority(void);
