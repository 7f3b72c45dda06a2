#include "measure/verify.h"

#include "exact/stepper.h"
#include "measure/measure.h"

static int check_reference(const struct event *event, bool steps, bool simulates, tly_error *error)
{
    uint64_t counts = event_engine_counts(event, simulates) & ~AMOUNT_BIT(KERNEL_CYCLES);
    if (steps ? counts == COUNT_BIT(INSTRUCTIONS) : counts)
        return 0;
    int code = FAIL(error, EINVAL, "there is no %s count of %s to compare with",
                    simulates ? "simulated" : "exact", event->name);
    error_hint(error, steps ? "stepping counts only instructions, in user mode"
                      : event_needs_model(event) && !simulates
                          ? "--simulate compares it with a model's count"
                          : "say what it counts in user mode, as with --against branches");
    return code;
}

static void keep_to_user_mode(struct event *event)
{
    event->names_modes = true;
    event->counts_kernel = false;
    event->engine_counts &= ~AMOUNT_BIT(KERNEL_CYCLES);
    ARRAY_EACH (part, &event->parts)
        part->attr.exclude_kernel = part->attr.exclude_hv = true;
}

static int run_once(const struct measure_request *request, struct repeats *repeats,
                    struct verification *result, tly_error *error)
{
    struct measure_outcome outcome;
    struct measure_sink sink = {.totals = repeats_add, .context = repeats};
    TRY(measure_run(request, &sink, &outcome, error));
    result->exit_status = result->exit_status ?: outcome.exit_status;
    return 0;
}

static int step_once(const struct measure_request *request, struct verification *result,
                     tly_error *error)
{
    uint64_t instructions;
    TRY(stepper_run(request->target.argv, &request->target.launch, &instructions,
                    &result->exit_status, error));
    ARRAY_EACH (event, &request->events->events) {
        tly_count count = {instructions,     instructions,         TLY_COUNTED,
                           TLY_SOURCE_EXACT, .event = event->name, .scale = 1};
        if (!ARRAY_PUSH(&result->exact, (struct row){count}))
            return FAIL_MEMORY(error);
    }
    return 0;
}

static int translate_once(struct measure_request request, struct verification *result,
                          tly_error *error)
{
    request.target.launch = (struct launch_options){0};
    request.exact.is_explicit = true;
    TRY(run_once(&request, &result->exact_runs, result, error));
    TRY(repeats_summarise(&result->exact_runs, &result->exact, error));
    ARRAY_EACH (row, &result->exact)
        if (!status_has_value(row->count.status))
            return FAIL(error, ENOTSUP, "there is no exact count: %s", row->count.reason);
    return 0;
}

static bool has_any_value(const struct repeats *repeats)
{
    ARRAY_EACH (sum, &repeats->rows)
        if (status_has_value(sum->row.count.status))
            return true;
    return false;
}

int verify_run(const struct verify_request *request, struct verification *result, tly_error *error)
{
    if (request->exact.simulates && request->steps)
        return FAIL(error, EINVAL,
                    "--simulate needs the translator, so it does not go with --step");
    TRY(request->exact.simulates ? exact_check(error) : 0);
    result->was_stepped = request->steps || exact_check(NULL) < 0;
    ARRAY_EACH (event, &request->references->events)
        TRY(check_reference(event, result->was_stepped, request->exact.simulates, error));
    ARRAY_EACH (event, &request->events->events)
        keep_to_user_mode(event);
    ARRAY_EACH (event, &request->references->events)
        keep_to_user_mode(event);
    struct measure_request native = {
        .target.argv = request->argv, .events = request->events, .exact.is_forbidden = true};
    exact_pin_launch(&native.target.launch);
    struct measure_request exact = native;
    exact.events = request->references;
    exact.exact = request->exact;
    TRY(result->was_stepped ? step_once(&exact, result, error)
                            : translate_once(exact, result, error));
    do
        TRY(run_once(&native, &result->measured_runs, result, error));
    while (result->measured_runs.runs < request->runs && has_any_value(&result->measured_runs));
    return repeats_summarise(&result->measured_runs, &result->measured, error);
}

void verification_free(struct verification *result)
{
    array_free(&result->exact);
    array_free(&result->measured);
    repeats_free(&result->exact_runs);
    repeats_free(&result->measured_runs);
}
