#include "measure/verify.h"
#include "base/scope.h"
#include "cli/catalog_options.h"
#include "cli/exact_options.h"
#include "exact/engine.h"
#include "os/file/output_file.h"
#include "os/process/limits.h"
#include "render/counts/verification.h"

enum {
    DEFAULT_RUNS = 5
};

struct settings {
    text_list events;
    const char *against;
    struct catalog catalog;
    struct verify_request request;
    bool json;
    const char *path;
};

#define SIMULATED_EVENTS "cycles,instructions,branch-misses,L1-dcache-load-misses"
#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"event", 'e', "EVENTS", option_texts, FIELD(events),
     "the events to check (default instructions,branches)"},
    {"against", 0, "EVENTS", option_text, FIELD(against),
     "the exact count that each event should equal"},
    {"repeat", 'r', "N", option_count, FIELD(request.runs), "run N times on the PMU (default 5)"},
    {"simulate", 0, "[=MODEL]", option_model, FIELD(request.exact),
     "check a model against the PMU"},
    {"step", 0, NULL, option_flag, FIELD(request.steps), "single-step instead of translating"},
    {"json", 'j', NULL, option_flag, FIELD(json), "write one JSON object per event"},
    {"output", 'o', "FILE", option_text, FIELD(path), "write to FILE instead of standard output"},
    {0},
};

static int choose_events(struct settings *settings, struct event_list *events, tly_error *error)
{
    TRY(catalog_check_used(&settings->catalog, settings->events.count, error));
    TRY(catalog_parse_events(&settings->catalog, &settings->events, events, error));
    if (events->events.count)
        return 0;
    if (settings->request.exact.simulates)
        return event_list_parse(events, SIMULATED_EVENTS, NULL, error);
    bool steps = settings->request.steps || exact_check(NULL) < 0;
    return event_list_parse(events, steps ? "instructions" : "instructions,branches", NULL, error);
}

static int choose_references(const char *text, const struct event_list *events,
                             struct event_list *references, tly_error *error)
{
    TRY(event_list_parse(references, text, NULL, error));
    if (references->events.count != events->events.count)
        return FAIL(error, EINVAL, "--against needs one name for each of the %zu events",
                    events->events.count);
    return 0;
}

static void release_settings(struct settings **settings)
{
    array_free(&(*settings)->events);
    catalog_free(&(*settings)->catalog);
}

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(release_settings) struct settings *settings = context;
    if (!operands[0])
        return FAIL(error, EINVAL, "give a command to run, after --");
    AUTO(event_list_free) struct event_list events = {0};
    TRY(choose_events(settings, &events, error));
    AUTO(event_list_free) struct event_list references = {0};
    if (settings->against)
        TRY(choose_references(settings->against, &events, &references, error));
    struct verify_request request = {operands,
                                     &events,
                                     settings->against ? &references : &events,
                                     settings->request.runs ?: DEFAULT_RUNS,
                                     settings->request.steps,
                                     settings->request.exact};
    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, settings->path ?: "-", OUTPUT_RESULTS, error));
    limits_raise_files();
    AUTO(verification_free) struct verification result = {0};
    TRY(verify_run(&request, &result, error));
    if (result.exit_status)
        fprintf(stderr, "tallyho: the command exited with status %d\n", result.exit_status);
    for (size_t event = 0; event < events.events.count; event++)
        (settings->json ? verification_write_json : verification_write_text)(file.out, &result,
                                                                             event);
    return output_file_finish(&file, error);
}

const struct command verify_command = {
    .name = "verify",
    .summary = "Check the PMU's counts of a command against exact ones",
    .usage = "[OPTION]... -- COMMAND [ARG]...",
    .examples = "  tallyho verify -- ./program\n"
                "  tallyho verify -e instructions -r 20 --json -- ./program\n",
    .groups = {{"Options", options, 0}, {"Catalog", catalog_options, FIELD(catalog)}},
    .settings_size = sizeof(struct settings),
    .runs_command = true,
    .failure_status = EXIT_ERROR,
    .run = run,
};
