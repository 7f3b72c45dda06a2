/* Sampling calls:FUNCTION. A probe is a breakpoint or a uprobe at one address in one thread. Probes
 * come and go with programs and libraries, and write to the ring that the thread has for their
 * event, so the sampler must be `is_per_thread`. */
#pragma once

#include "sample/sampler.h"

/* Returns a descriptor, or -errno. The caller enables it, and gives it to probe_close before
 * sampler_free. */
int probe_open(struct sampler *sampler, const struct event *calls, pid_t tid,
               const struct perf_event_attr *aim);
/* Frees its breakpoint at once. Its samples are still drained, and its lost ones counted. */
void probe_close(struct sampler *sampler, int fd);
