#include "base/scope.h"
#include "cli/exact_options.h"
#include "target/interrupt.h"

static int run(void *context, char **operands, tly_error *error)
{
    struct measure_request *request = context;
    if (!operands[0])
        return FAIL(error, EINVAL, "give a command to run");
    if (!request->exact.simulates)
        TRY(exact_choose_model(&request->exact, NULL, error));
    request->target = (struct target_spec){TARGET_COMMAND, operands};
    AUTO(event_list_free) struct event_list events = {0};
    TRY(event_list_parse(&events, "instructions", NULL, error)); /* which are counted anyway */
    request->events = &events;
    request->exact.offers_pmu = request->exact.only_runs = true;
    TRY(interrupt_catch(error));
    struct measure_outcome outcome;
    int code = measure_run(request, &(struct measure_sink){0}, &outcome, error);
    if (code == 0)
        error->code = 0;
    if (outcome.engine_failure.code)
        fprintf(stderr, "tallyho: %s\n", outcome.engine_failure.message);
    exact_tell_pmu_use(&request->exact, outcome.used_sources);
    return outcome.exit_status ?: code;
}

const struct command run_command = {
    .name = "run",
    .summary = "Give a program that opens counters itself a PMU, on any machine",
    .usage = "[OPTION]... -- COMMAND [ARG]...",
    .examples = "  tallyho run -- ./program\n"
                "  tallyho run --simulate=host -- ./program\n",
    .groups = {{"Options", virtual_pmu_options, offsetof(struct measure_request, exact)}},
    .settings_size = sizeof(struct measure_request),
    .runs_command = true,
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
