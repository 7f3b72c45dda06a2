#include "base/scope.h"
#include "cli/reporting.h"

#define FIELD(name) offsetof(struct reporting, name)

static const struct command_option options[] = {
    {"input", 'i', "FILE", option_texts, FIELD(inputs),
     "a recording (default " DEFAULT_RECORDING "); repeat to merge several"},
    {"output", 'o', "FILE", option_text, FIELD(output),
     "write to FILE; a name that ends in .html gives a web page"},
    {"all", 0, NULL, option_flag, FIELD(all), "show all of a long function, even far from samples"},
    {"source", 0, NULL, option_flag, FIELD(holds_source), "put the source text in the page"},
    {"full-names", 0, NULL, option_flag, FIELD(has_full_names), "show template arguments in full"},
    {"symbol", 's', "FUNCTION", option_text, FIELD(annotated)},
    {"stdio", 0, NULL, option_ignored},
    {"stdio2", 0, NULL, option_ignored},
    {"force", 'f', NULL, option_ignored},
    {0}};

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(reporting_free) struct reporting *settings = context;
    if (operands[0] && (operands[1] || settings->annotated))
        return FAIL(error, EINVAL, "give one function; quote it if it has spaces or wildcards");
    settings->annotated = operands[0] ?: settings->annotated ?: "";
    return reporting_run(settings, error);
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show the samples in one function's source and instructions",
    .usage = "[OPTION]... [FUNCTION]",
    .examples = "  tallyho annotate                # the hottest function\n"
                "  tallyho annotate parse_header\n"
                "  tallyho annotate parse_header --source -o parse_header.html\n",
    .groups = {{NULL, options},
               {"Filters", report_filter_options},
               {"Names", naming_options, FIELD(reading)}},
    .settings_size = sizeof(struct reporting),
    .failure_status = EXIT_ERROR,
    .run = run,
};
