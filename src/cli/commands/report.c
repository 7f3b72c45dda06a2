#include "base/scope.h"
#include "base/text.h"
#include "cli/reporting.h"

#include <string.h>

#define SORTS "function|total|object|thread|process|line|comm"

static const struct {
    const char *names; /* ours, and then perf's */
    enum group_key key;
    enum report_view view;
} finest_first[] = {{"line|srcline", KEY_LINE, VIEW_LINES},
                    {"function|sym|symbol", KEY_FUNCTION, VIEW_FUNCTIONS},
                    {"object|dso", KEY_OBJECT, VIEW_OBJECTS},
                    {"thread|tid|pid", KEY_THREAD, VIEW_THREADS},
                    {"process|tgid", KEY_PROCESS, VIEW_PROCESSES},
                    {"comm", KEY_NAME, VIEW_PROCESSES}};

static int option_sort(void *field, const char *argument, tly_error *error)
{
    struct reporting *settings = field;
    struct group_keys keys = {0};
    unsigned chosen = 0;
    size_t finest = LENGTH_OF(finest_first);
    bool is_total = text_index_in("total", '|', argument, strlen(argument)) >= 0;
    for (const char *word = argument; !is_total && *(word += strspn(word, ", "));) {
        size_t length = strcspn(word, ", "), i = 0;
        while (i < LENGTH_OF(finest_first) &&
               text_index_in(finest_first[i].names, '|', word, length) < 0)
            i++;
        if (i == LENGTH_OF(finest_first) && text_index_in("overhead", '|', word, length) < 0)
            return text_index_in("total", '|', word, length) < 0
                       ? FAIL(error, EINVAL, "'%.*s' is not one of " SORTS, (int)length, word)
                       : FAIL(error, EINVAL, "'total' takes no other keys");
        if (i < LENGTH_OF(finest_first) && !(chosen & 1U << finest_first[i].key)) {
            keys.items[keys.count++] = finest_first[i].key;
            chosen |= 1U << finest_first[i].key;
            finest = MIN(finest, i);
        }
        word += length;
    }
    if (!is_total && !chosen)
        return option_choice(SORTS, argument, error);
    /* The table of functions has their objects, and their totals too. */
    bool has_view = (keys.count == 1 && chosen != 1U << KEY_NAME) ||
                    chosen == (1U << KEY_FUNCTION | 1U << KEY_OBJECT);
    settings->sort = is_total ? VIEW_TOTALS : finest_first[finest].view;
    settings->keys = has_view ? (struct group_keys){.count = 0} : keys;
    settings->reading.options.lines = !has_view && chosen & 1U << KEY_LINE;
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
     "a recording (default " DEFAULT_RECORDING "); repeat to merge several"},
    {"diff", 0, "FILE", option_texts, FIELD(baselines), "show the change from this recording"},
    {0}};

static const struct command_option view_options[] = {
    {"sort", 's', SORTS, option_sort, 0, "what each row stands for; combine keys with commas"},
    {"callers", 0, "FUNCTION", option_text, FIELD(callers), "show the function's callers"},
    {"callees", 0, "FUNCTION", option_text, FIELD(callees), "show the function's callees"},
    {"tree", 0, NULL, option_flag, FIELD(tree), "show the call tree from its roots"},
    {"inverted", 0, NULL, option_flag, FIELD(inverted), "show the call tree from its leaves"},
    {"annotate", 0, "FUNCTION", option_text, FIELD(annotated),
     "show the function's source and instructions"},
    {"memory", 0, NULL, option_flag, FIELD(reading.options.memory),
     "show memory samples by level, function and cache line"},
    {"branches", 0, NULL, option_flag, FIELD(reading.options.branches),
     "show branches, sorted by mispredictions"},
    {"off-cpu", 0, NULL, option_flag, FIELD(reading.options.off_cpu),
     "show the time that threads waited"},
    {"percent-limit", 0, "PERCENT", option_percent, FIELD(least_percent),
     "hide a tree's branches below this (default 1)"},
    {"periods", 0, NULL, option_flag, FIELD(periods), "folded stacks count periods, not samples"},
    {"show-nr-samples", 'n', NULL, option_flag, FIELD(shows_samples),
     "show numbers of samples instead of times"},
    {"children", 0, NULL, option_children},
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
    .usage = "[-i FILE]... [--format FORMAT] [-o FILE]",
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
