#include "record/triggered.h"

static const struct event_list no_calls;

static int switch_sampling(void *sampler, pid_t tid, bool is_open, tly_error *error)
{
    return sampler_pause(sampler, tid, !is_open, error);
}

int triggers_open_on_sampler(struct triggers **triggers, const struct trigger_options *options,
                             struct target *target, struct sampler *sampler, tly_error *error)
{
    *triggers = NULL;
    struct trigger_setup setup = {options, &no_calls, .gate = {switch_sampling, sampler}};
    return trigger_options_any(options) ? triggers_open(triggers, &setup, target, error) : 0;
}

int triggers_open_on_engine(struct triggers **triggers, const struct trigger_options *options,
                            struct target *target, const struct exact_engine *engine,
                            tly_error *error)
{
    *triggers = NULL;
    if (options->starts.count || options->stops.count || options->delay_ms || options->control)
        return FAIL(error, EINVAL,
                    "of the triggers, record --exact takes --function and --children");
    struct trigger_setup setup = {options, &no_calls, .engine = engine};
    return trigger_options_any(options) ? triggers_open(triggers, &setup, target, error) : 0;
}
