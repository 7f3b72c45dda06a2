#include "base/scope.h"
#include "cli/reporting.h"

#define SORTS "function|total|object|thread|process|line"

/* perf takes a list of keys, and its rows are as fine as the finest of them. */
static int option_sort(void *field, const char *argument, tly_error *error)
{
    static const struct {
        const char *keys;
        enum report_view view;
    } finest_first[] = {{"srcline", VIEW_LINES},
                        {"sym|symbol", VIEW_FUNCTIONS},
                        {"dso", VIEW_OBJECTS},
                        {"pid|tid", VIEW_THREADS},
                        {"comm", VIEW_PROCESSES}};
    bool is_perfs = option_list_has_only(argument, "overhead|srcline|sym|symbol|dso|pid|tid|comm");
    for (size_t i = 0; is_perfs && i < LENGTH_OF(finest_first); i++) {
        if (option_list_has(argument, finest_first[i].keys)) {
            *(enum report_view *)field = finest_first[i].view;
            return 0;
        }
    }
    int choice = option_choice(SORTS, argument, error);
    TRY(choice);
    *(enum report_view *)field = choice;
    return 0;
}

static int option_children(void *field, const char *argument, tly_error *error)
{
    (void)argument;
    return option_sort(field, "total", error);
}

/* perf's -g graph,0.5,callee and the like. */
static int option_call_graph(void *field, const char *argument, tly_error *error)
{
    struct reporting *settings = field;
    const char *mode = argument ?: "graph";
    if (!option_list_has(mode, "none|folded|graph|fractal|flat|caller|callee"))
        return FAIL(error, EINVAL, "'%s' is not one of none|folded|graph|caller|callee", mode);
    if (option_list_has(mode, "folded"))
        settings->format = FORMAT_FOLDED;
    else if (!option_list_has(mode, "none"))
        *(option_list_has(mode, "callee") ? &settings->inverted : &settings->tree) = true;
    return 0;
}

#define FIELD(name) offsetof(struct reporting, name)

static const struct command_option input_options[] = {
    {"input", 'i', "FILE", option_texts, FIELD(inputs),
     "a recording (default " DEFAULT_RECORDING "); several merge"},
    {"diff", 0, "FILE", option_texts, FIELD(baselines), "show the change from this recording"},
    {0}};

static const struct command_option view_options[] = {
    {"sort", 's', SORTS, option_sort, FIELD(sort), "what the rows are"},
    {"callers", 0, "FUNCTION", option_text, FIELD(callers), "what calls it"},
    {"callees", 0, "FUNCTION", option_text, FIELD(callees), "what it calls"},
    {"tree", 0, NULL, option_flag, FIELD(tree), "the call tree, from its roots"},
    {"inverted", 0, NULL, option_flag, FIELD(inverted), "the call tree, from its leaves"},
    {"annotate", 0, "FUNCTION", option_text, FIELD(annotated), "its source and instructions"},
    {"memory", 0, NULL, option_flag, FIELD(reading.options.memory),
     "by level, function and cache line"},
    {"branches", 0, NULL, option_flag, FIELD(reading.options.branches),
     "branches, by misprediction"},
    {"off-cpu", 0, NULL, option_flag, FIELD(reading.options.off_cpu),
     "the time that threads waited"},
    {"percent-limit", 0, "PERCENT", option_percent, FIELD(least_percent),
     "a tree's lightest branches (default 1)"},
    {"periods", 0, NULL, option_flag, FIELD(periods), "folded stacks count periods, not samples"},
    {"show-nr-samples", 'n', NULL, option_flag, FIELD(shows_samples), "samples in place of time"},
    {"children", 0, NULL, option_children, FIELD(sort)},
    {"no-children", 0, NULL, option_ignored},
    {"call-graph", 'g', "[MODE]", option_call_graph},
    {0}};

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(reporting_free) struct reporting *settings = context;
    for (; *operands; operands++)
        TRY(option_texts(&settings->inputs, *operands, error));
    return reporting_run(settings, error);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where a recording's samples fell",
    .usage = "[-i FILE]... [--format " REPORT_FORMATS "] [-o FILE]",
    .examples = "  tallyho report\n"
                "  tallyho report --callers malloc\n"
                "  tallyho report -o profile.html    # a flame graph\n"
                "  tallyho report --diff before.data -i after.data\n",
    .groups = {{"Input", input_options},
               {"Output", report_output_options},
               {"Views", view_options},
               {"Filters", report_filter_options},
               {"Names", naming_options, FIELD(reading)}},
    .settings_size = sizeof(struct reporting),
    .failure_status = EXIT_ERROR,
    .run = run,
};
