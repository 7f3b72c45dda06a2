#include "measure/triggered.h"

#include "exact/meter.h"

void triggered_prepare(const struct trigger_options *triggers, struct counters_options *options)
{
    options->follows_tasks |= trigger_options_by_thread(triggers);
    options->is_held |= trigger_options_hold(triggers);
}

static int switch_counting(void *context, pid_t tid, bool is_on, tly_error *error)
{
    struct counting *counting = context;
    return tid < 0 ? counting_switch(counting, is_on, error)
                   : counters_switch_task(counting->counters, tid, is_on, error);
}

static int switch_engine(void *meter, pid_t tid, bool is_on, tly_error *error)
{
    (void)tid;
    return exact_meter_switch(meter, is_on, error);
}

static bool counts_calls(const struct event_list *events)
{
    ARRAY_EACH (event, &events->events)
        if (event->meaning == EVENT_FUNCTION_CALLS)
            return true;
    return false;
}

int triggered_open(struct triggers **triggers, struct counting *counting,
                   const struct translated *translated, const struct measure_request *request,
                   tly_error *error)
{
    const struct trigger_options *options = &request->triggers;
    *triggers = NULL;
    if (!trigger_options_any(options) && !counts_calls(counting->events))
        return 0;
    struct trigger_setup setup = {
        options, counting->events, request->split, {switch_counting, counting}, translated->engine};
    if (translated->engine)
        setup.toggle = (struct toggle){switch_engine, translated->meter};
    int code = triggers_open(triggers, &setup, &counting->target, error);
    if (*triggers)
        TRY(counting_add_meter(counting, triggers_meter(*triggers), error));
    TRY(code);
    /* Threads come and go through their toggles apart, so elapsed time is that of the whole run. */
    return trigger_options_by_thread(options) ? rusage_switch(counting->rusage, true, error) : 0;
}
