/* Runs a function straight after each sample, for what the kernel cannot copy into one.
 *
 * Each CPU gets a thread that is pinned there, and that the kernel wakes as it writes a sample. The
 * thread then preempts the sampled one, which therefore has not moved on, and yet is never stopped
 * or signalled. The scheduler does not promise that, so the function should check the time. */
#pragma once

#include "sample/sampler.h"

/* Calls for one CPU never overlap. Returns true to have the rings drained now. */
typedef bool sample_hook_function(void *context, const struct sample_id *origin);

struct sample_hook;

/* Gives NULL if the sampler has no events that can be hooked. Returns 0 or a negative
 * errno value. Whatever it returns, call sample_hook_stop. */
int sample_hook_start(struct sample_hook **hook, struct sampler *sampler,
                      sample_hook_function *function, void *context);
/* Takes NULL too. Call it once sampling has stopped, and before sampler_free. */
void sample_hook_stop(struct sample_hook *hook);
