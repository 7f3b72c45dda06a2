#include "trigger/trigger.h"

#include "trigger/control.h"
#include "trigger/engine_server.h"
#include "trigger/tracker.h"

struct triggers {
    struct trigger_setup setup;
    struct tracker tracker;
    struct control control;
    struct engine_server server;
};

void trigger_options_free(struct trigger_options *options)
{
    array_free(&options->functions);
    array_free(&options->starts);
    array_free(&options->stops);
}

bool trigger_options_by_thread(const struct trigger_options *options)
{
    return options->functions.count || options->children;
}

bool trigger_options_hold(const struct trigger_options *options)
{
    return trigger_options_by_thread(options) || options->starts.count || options->delay_ms;
}

bool trigger_options_any(const struct trigger_options *options)
{
    return trigger_options_hold(options) || options->stops.count || options->control;
}

static int add_locations(location_list *locations, enum location_role role,
                         const trigger_names *names, tly_error *error)
{
    ARRAY_EACH (name, names)
        TRY(location_add(locations, role, *name, error));
    return 0;
}

static int add_call_locations(location_list *locations, const struct event_list *events,
                              tly_error *error)
{
    ARRAY_EACH (event, &events->events) {
        if (event->meaning != EVENT_FUNCTION_CALLS)
            continue;
        TRY(location_add(locations, LOCATION_CALLS, event->function, error));
        ARRAY_LAST(locations)->event = event - events->events.items;
        if (event->names_modes && event->counts_kernel)
            location_refuse(
                ARRAY_LAST(locations), TLY_UNSUPPORTED,
                &(tly_error){.message = "calls: counts a program's functions, in user mode",
                             .hint = "leave out :k"});
    }
    return 0;
}

static int add_runtime_locations(location_list *locations, bool follows_functions, tly_error *error)
{
    static const char *const jumps[] = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"};
    TRY(location_add(locations, LOCATION_LOADER, "_dl_debug_state", error));
    if (!follows_functions)
        return 0;
    for (size_t i = 0; i < LENGTH_OF(jumps); i++)
        TRY(location_add(locations, LOCATION_JUMP, jumps[i], error));
    TRY(location_add(locations, LOCATION_SWAP_CONTEXT, "swapcontext", error));
    TRY(location_add(locations, LOCATION_SET_CONTEXT, "setcontext", error));
    TRY(location_add(locations, LOCATION_GO_SCHEDULE, "runtime.schedule", error));
    TRY(location_add(locations, LOCATION_GO_RESUME, "runtime.gogo.abi0", error));
    /* C++, Rust and C all tell the unwinder through this where an exception is to land. */
    return location_add(locations, LOCATION_THROW, "_Unwind_SetIP", error);
}

static void refuse_calls(location_list *locations)
{
    ARRAY_EACH (location, locations)
        location_refuse(
            location, TLY_UNSUPPORTED,
            &(tly_error){.message = "calls are counted in programs, not on CPUs or cgroups",
                         .hint = "give a command, or -p"});
}

static int begin_tracking(struct triggers *triggers, struct target *target, tly_error *error)
{
    const struct trigger_options *options = triggers->setup.options;
    const struct exact_engine *engine = triggers->setup.engine;
    location_list *locations = &triggers->tracker.locations;
    TRY(add_locations(locations, LOCATION_FUNCTION, &options->functions, error));
    TRY(add_locations(locations, LOCATION_START, &options->starts, error));
    TRY(add_locations(locations, LOCATION_STOP, &options->stops, error));
    bool has_tasks = !target_is_on_cpus(target->spec->kind);
    if (!has_tasks && (locations->count || options->children))
        return FAIL(error, EINVAL,
                    "--function, --start-at, --stop-at and --children need a command, -p or -t");
    TRY(add_call_locations(locations, triggers->setup.events, error));
    if (!has_tasks)
        refuse_calls(locations);
    if (!has_tasks || (!locations->count && !options->children && !engine))
        return 0;
    if (locations->count)
        TRY(add_runtime_locations(locations, options->functions.count && !engine, error));
    if (engine)
        return engine_server_start(&triggers->server, &triggers->tracker, engine, error);
    if (locations->count)
        TRY(resumer_start(&triggers->tracker.resumer, error));
    struct follow_observer observer = tracker_observer(&triggers->tracker);
    return target_observe(target, &observer, error);
}

static void enable(void *context, bool is_enabled)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    tracker->is_enabled = is_enabled;
    tracker_update_toggles(tracker);
}

static bool has_counted_any(const subtotal_list *subtotals)
{
    ARRAY_EACH (subtotal, subtotals)
        if (subtotal->reading.raw)
            return true;
    return false;
}

/* Needs the lock. */
static int judge(struct triggers *triggers, bool is_last, struct trigger_status *outcome,
                 tly_error *error)
{
    struct tracker *tracker = &triggers->tracker;
    if (tracker->failure.code)
        return error_negative(error_pass_on(error, &tracker->failure));
    engine_server_note_reached(&triggers->server);
    *outcome = trigger_status_of(tracker, is_last);
    if (triggers->control.met_unknown_command && !outcome->reason)
        outcome->reason = "a control command was ignored: they are enable, disable and ping";
    return 0;
}

static uint64_t task_of(const struct subtotal *subtotal)
{
    return subtotal->split.tid >= 0 ? subtotal->split.tid : subtotal->split.pid;
}

/* The processes that --children left out get no rows of their own. */
static int hide_uncounted_tasks(subtotal_list *subtotals, tly_error *error)
{
    AUTO(map_free) struct map counted = {0};
    ARRAY_EACH (subtotal, subtotals)
        if (split_is_by_task(subtotal->split.kind) &&
            (subtotal->reading.raw || subtotal->reading.enabled_ns) &&
            !map_put(&counted, task_of(subtotal), true))
            return FAIL_MEMORY(error);
    ARRAY_EACH (subtotal, subtotals)
        if (split_is_by_task(subtotal->split.kind) && !map_find(&counted, task_of(subtotal)))
            subtotal->split = SPLIT_OF(SPLIT_NONE);
    return 0;
}

static int amend_counts(void *context, bool is_last, subtotal_list *subtotals, tly_error *error)
{
    struct triggers *triggers = context;
    struct tracker *tracker = &triggers->tracker;
    if (is_last)
        control_close(&triggers->control);
    HOLD_LOCK(&tracker->lock);
    calls_mark_missed(tracker, subtotals);
    if (triggers->setup.engine && triggers->setup.options->functions.count)
        tracker->has_opened = has_counted_any(subtotals);
    struct trigger_status outcome;
    TRY(judge(triggers, is_last, &outcome, error));
    ARRAY_EACH (subtotal, subtotals)
        trigger_status_apply(tracker, &outcome, subtotal);
    return tracker->children ? hide_uncounted_tasks(subtotals, error) : 0;
}

static int note_missed_calls(struct tracker *tracker, const char **note, tly_error *error)
{
    ARRAY_EACH (location, &tracker->locations) {
        if (location->role != LOCATION_CALLS ||
            location_status(location, tracker->files.unreadable) == TLY_COUNTED)
            continue;
        *note = intern_format(&tracker->names, "%s%ssamples of calls:%s are missing: %s",
                              *note ?: "", *note ? "; " : "", location->name, location->reason);
        if (!*note)
            return FAIL_MEMORY(error);
    }
    return 0;
}

int triggers_finish(struct triggers *triggers, const char **note, tly_error *error)
{
    *note = NULL;
    if (!triggers)
        return 0;
    control_close(&triggers->control);
    HOLD_LOCK(&triggers->tracker.lock);
    struct trigger_status outcome;
    TRY(judge(triggers, true, &outcome, error));
    *note = outcome.reason;
    return note_missed_calls(&triggers->tracker, note, error);
}

void triggers_close(struct triggers *triggers)
{
    if (!triggers)
        return;
    control_close(&triggers->control);
    engine_server_stop(&triggers->server);
    tracker_free(&triggers->tracker);
    free(triggers);
}

int triggers_open(struct triggers **opened, const struct trigger_setup *setup,
                  struct target *target, tly_error *error)
{
    struct triggers *triggers = *opened = malloc(sizeof *triggers);
    if (!triggers)
        return FAIL_MEMORY(error);
    const struct trigger_options *options = setup->options;
    *triggers = (struct triggers){
        .setup = *setup,
        .tracker = {.lock = PTHREAD_MUTEX_INITIALIZER,
                    .files.locations = &triggers->tracker.locations,
                    .toggle = setup->toggle,
                    .events = setup->events,
                    .call_sampler = setup->call_sampler,
                    .children = options->children,
                    .has_triggers = trigger_options_any(options),
                    .awaits_exec = target->spec->kind == TARGET_COMMAND,
                    .target_kind = target->spec->kind,
                    .is_by_thread = trigger_options_by_thread(options) && !setup->engine,
                    .is_enabled = !options->delay_ms,
                    .is_started = !options->starts.count,
                    .has_opened = !trigger_options_hold(options),
                    .split = setup->split},
        .control = {enable, &triggers->tracker, CONTROL_CLOSED},
    };
    if (options->delay_ms < 0 && !options->control)
        return FAIL(error, EINVAL, "with -D -1 and no --control, counting would never begin");
    if (options->control)
        TRY(control_open(&triggers->control, options->control, error));
    return begin_tracking(triggers, target, error);
}

static int enable_counting(void *counting, pid_t tid, bool is_on, tly_error *error)
{
    return counting_enable(counting, tid, is_on, error);
}

int triggers_open_on_counting(struct triggers **triggers, const struct trigger_options *options,
                              struct counting *counting, const struct exact_engine *engine,
                              tly_error *error)
{
    *triggers = NULL;
    bool counts_calls = false;
    ARRAY_EACH (event, &counting->events->events)
        counts_calls |= event->meaning == EVENT_FUNCTION_CALLS;
    if (!counts_calls && !trigger_options_any(options))
        return 0;
    struct trigger_setup setup = {
        options, counting->events, counting->options.split, {enable_counting, counting}, engine};
    TRY(triggers_open(triggers, &setup, &counting->target, error));
    counting->amend = amend_counts;
    counting->amend_context = *triggers;
    return counts_calls && !engine ? calls_meter_open(counting, &(*triggers)->tracker, error) : 0;
}

int triggers_start(struct triggers *triggers, tly_error *error)
{
    if (!triggers)
        return 0;
    const struct trigger_options *options = triggers->setup.options;
    HOLD_LOCK(&triggers->tracker.lock);
    /* A running target may have hit a trigger before its counters were ready. */
    if (options->starts.count || options->stops.count)
        tracker_update_toggles(&triggers->tracker);
    return control_start(&triggers->control, options->delay_ms, error);
}
