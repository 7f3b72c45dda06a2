/* Runs a function straight after each sample, for what the kernel cannot copy into one.
 *
 * Each CPU gets a thread that is pinned there, and that the kernel wakes as it writes a sample. The
 * thread then preempts the sampled one, which therefore has not moved on, and yet is never stopped
 * or signalled. The scheduler does not promise that, so the function should check the time. */
#pragma once

#include "sample/sampler.h"

/* Calls for one CPU never overlap. Returns true to have the rings drained now. */
typedef bool sample_watcher(void *context, const struct sample_id *origin);

struct watch;

/* Gives NULL if the sampler has no events that can be watched. Returns 0 or a negative
 * errno value. Whatever it returns, call watch_stop. */
int watch_start(struct watch **watch, struct sampler *sampler, sample_watcher *watcher,
                void *context);
/* Takes NULL too. Call it once sampling has stopped, and before sampler_free. */
void watch_stop(struct watch *watch);
