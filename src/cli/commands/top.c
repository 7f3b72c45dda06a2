#include "cli/record_settings.h"
#include "cli/top/live.h"
#include "os/clock.h"

struct settings {
    struct record_settings common;
    uint64_t interval_ns;
};

static int option_delay(void *field, const char *argument, tly_error *error)
{
    double seconds;
    TRY(option_number(&seconds, argument, error));
    if (seconds < 0.05 || seconds > 3600)
        return FAIL(error, EINVAL, "%s is not from 0.05 to 3600 seconds", argument);
    *(uint64_t *)field = seconds * NS_PER_SECOND;
    return 0;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"delay", 'd', "SECONDS", option_delay, FIELD(interval_ns),
     "the time between updates (default 2)"},
    {0},
};

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    AUTO(guard_record_settings) struct record_settings *common = &settings->common;
    TRY(record_settings_finish(common, operands, error));
    return live_run(&common->target, &common->options, settings->interval_ns ?: 2 * NS_PER_SECOND,
                    error);
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the hottest functions while a program runs",
    .usage = TARGET_USAGE,
    .examples = "  tallyho top -p $(pidof server)\n"
                "  tallyho top -e page-faults -- ./program\n"
                "  tallyho top -a --call-graph none\n",
    .groups = {{NULL, options, 0},
               {"Sampling", sampling_options, FIELD(common)},
               {"Target", target_options, FIELD(common.target)},
               {"Catalog", catalog_options, FIELD(common.catalog)}},
    .settings_size = sizeof(struct settings),
    .runs_command = true,
    .failure_status = EXIT_ERROR,
    .run = run,
};
