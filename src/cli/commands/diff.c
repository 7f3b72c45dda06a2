#include "base/scope.h"
#include "cli/reporting.h"

#define SORTS "function|total"

static int option_sort(void *field, const char *argument, tly_error *error)
{
    int choice = option_choice(SORTS, argument, error);
    *(enum report_view *)field = choice > 0 ? VIEW_TOTALS : VIEW_FUNCTIONS;
    return MIN(choice, 0);
}

static const struct command_option view_options[] = {{"sort", 's', SORTS, option_sort,
                                                      offsetof(struct reporting, sort),
                                                      "compare self costs (default), or totals"},
                                                     {0}};

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(reporting_free) struct reporting *settings = context;
    if (operands[0] && operands[1] && operands[2])
        return FAIL(error, EINVAL, "give two recordings: the earlier, and then the later");
    TRY(option_texts(&settings->baselines, operands[0] ?: DEFAULT_RECORDING ".old", error));
    if (operands[0] && operands[1])
        TRY(option_texts(&settings->inputs, operands[1], error));
    return reporting_run(settings, error);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show how each function's cost changed between two recordings",
    .usage = "[OPTION]... [BEFORE [AFTER]]",
    .examples = "  tallyho record -- ./old && tallyho record -- ./new && tallyho diff\n"
                "  tallyho diff before.data after.data -o change.html\n",
    .groups = {{"Output", diff_output_options},
               {"Views", view_options},
               {"Filters", report_filter_options},
               {"Names", naming_options, offsetof(struct reporting, reading)}},
    .settings_size = sizeof(struct reporting),
    .failure_status = EXIT_ERROR,
    .run = run,
};
