/* Connects triggers to a recording. Each function returns NULL if there are no triggers. */
#pragma once

#include "base/scope.h"
#include "sample/sampler.h"
#include "trigger/trigger.h"

DEFINE_GUARD(guard_triggers, struct triggers *, triggers_close)

/* Between sampler_attach and sampler_follow. It also places the probes for the calls:FUNCTION among
 * `events`, which may be NULL. */
int triggers_open_on_sampler(struct triggers **triggers, const struct trigger_options *options,
                             const struct event_list *events, struct target *target,
                             struct sampler *sampler, tly_error *error);
int triggers_open_on_engine(struct triggers **triggers, const struct trigger_options *options,
                            struct target *target, struct exact_engine *engine, tly_error *error);
