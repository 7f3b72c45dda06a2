#include "record/triggered.h"

#include "exact/profile.h"
#include "sample/probe.h"

static const struct event_list no_calls;

static int switch_sampling(void *sampler, pid_t tid, bool is_open, tly_error *error)
{
    return sampler_pause(sampler, tid, !is_open, error);
}

static int open_probe(void *sampler, const struct event *calls, pid_t tid,
                      const struct perf_event_attr *aim)
{
    return probe_open(sampler, calls, tid, aim);
}

static void close_probe(void *sampler, int fd)
{
    probe_close(sampler, fd);
}

int triggers_open_on_sampler(struct triggers **triggers, const struct trigger_options *options,
                             const struct event_list *events, struct target *target,
                             struct sampler *sampler, tly_error *error)
{
    *triggers = NULL;
    struct trigger_setup setup = {options, events ?: &no_calls,
                                  .toggle = {switch_sampling, sampler},
                                  .call_sampler = {open_probe, close_probe, sampler}};
    bool is_needed = trigger_options_any(options);
    ARRAY_EACH (event, &sampler->events)
        is_needed |= event->calls != NULL;
    return is_needed ? triggers_open(triggers, &setup, target, error) : 0;
}

static int switch_profile(void *engine, pid_t tid, bool is_open, tly_error *error)
{
    (void)tid;
    return exact_enable(engine, is_open, error);
}

int triggers_open_on_engine(struct triggers **triggers, const struct trigger_options *options,
                            struct target *target, struct exact_engine *engine, tly_error *error)
{
    *triggers = NULL;
    struct trigger_setup setup = {options, &no_calls, .toggle = {switch_profile, engine},
                                  .engine = engine};
    return trigger_options_any(options) ? triggers_open(triggers, &setup, target, error) : 0;
}
