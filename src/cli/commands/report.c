#include "render/report.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/reading.h"
#include "os/clock.h"
#include "os/output_file.h"
#include "render/annotate.h"
#include "render/html.h"
#include "render/pprof.h"

#include <string.h>
#include <sys/ioctl.h>

#define FORMATS "text|json|folded|html|pprof"
#define SORTS "function|total|object|thread|process|line"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_HTML,
    FORMAT_PPROF
};

struct settings {
    text_list inputs, baselines;
    const char *output, *event, *callers, *callees, *annotated;
    int format, sort;
    bool tree, inverted, all, periods;
    uint64_t limit;
    double least_percent;
    struct reading reading;
};

static int option_format(void *field, const char *argument, tly_error *error)
{
    return *(int *)field = option_choice(FORMATS, argument, error);
}

static int option_sort(void *field, const char *argument, tly_error *error)
{
    return *(int *)field = option_choice(SORTS, argument, error);
}

static bool parse_seconds(char *text, uint64_t *time)
{
    double seconds = 0;
    text = text_trim(text);
    bool is_valid = (!*text || text_to_double(text, &seconds)) && seconds >= 0 && seconds < 1e9;
    *time = is_valid ? seconds * NS_PER_SECOND : 0;
    return is_valid;
}

static int option_time(void *field, const char *argument, tly_error *error)
{
    struct profile_filter *filter = field;
    AUTO_FREE char *copy = strdup(argument);
    char *until = copy, *from = strsep(&until, ",");
    if (!until || !parse_seconds(from, &filter->from) || !parse_seconds(until, &filter->until) ||
        (*text_trim(until) && filter->until <= filter->from))
        return FAIL(error, EINVAL, "'%s' is not a span of seconds such as 1.5,4 or 2, or ,0.5",
                    argument);
    return 0;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option file_options[] = {
    {"input", 'i', "FILE", option_texts, FIELD(inputs),
     "a recording (default " DEFAULT_RECORDING "); several merge"},
    {"diff", 0, "FILE", option_texts, FIELD(baselines), "show the change from this recording"},
    {"format", 0, FORMATS, option_format, FIELD(format), "text by default"},
    {"output", 'o', "FILE", option_text, FIELD(output), "write here, not to standard output"},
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
    {"limit", 0, "N", option_count, FIELD(limit), "at most N rows in a table"},
    {"all", 0, NULL, option_flag, FIELD(all), "every row, and every branch of a tree"},
    {"percent-limit", 0, "PERCENT", option_number, FIELD(least_percent),
     "a tree's lightest branches (default 1)"},
    {"periods", 0, NULL, option_flag, FIELD(periods), "folded stacks count periods, not samples"},
    {0}};

static const struct command_option filter_options[] = {
    {"event", 'e', "EVENT", option_text, FIELD(event), "only this event"},
    {"thread", 0, "LIST", option_text, FIELD(reading.options.filter.threads),
     "threads, by ID or name"},
    {"pid", 0, "LIST", option_text, FIELD(reading.options.filter.processes), "processes, by ID"},
    {"time", 0, "FROM,UNTIL", option_time, FIELD(reading.options.filter),
     "seconds after the first sample"},
    {"function", 0, "PATTERN", option_text, FIELD(reading.options.filter.function),
     "stacks that hold such a function"},
    {"object", 0, "PATTERN", option_text, FIELD(reading.options.filter.object),
     "samples taken in such an object"},
    {0}};

static enum report_view view_of(const struct settings *settings)
{
    return settings->callers                    ? VIEW_CALLERS
           : settings->callees                  ? VIEW_CALLEES
           : settings->inverted                 ? VIEW_INVERTED_TREE
           : settings->tree                     ? VIEW_TREE
           : settings->reading.options.memory   ? VIEW_MEMORY
           : settings->reading.options.branches ? VIEW_BRANCHES
                                                : (enum report_view)settings->sort;
}

static int check_combination(const struct settings *settings, tly_error *error)
{
    bool is_tree = settings->tree || settings->inverted;
    int views = !!settings->callers + !!settings->callees + !!settings->annotated + is_tree +
                settings->reading.options.memory + settings->reading.options.branches +
                !!settings->sort;
    if (views > 1)
        return FAIL(error, EINVAL,
                    "choose one of --sort, --callers, --callees, --tree, "
                    "--annotate, --memory and --branches");
    if ((is_tree || settings->annotated) && settings->format != FORMAT_TEXT)
        return FAIL(error, EINVAL, "--tree and --annotate come only as text");
    if (views && settings->format > FORMAT_JSON)
        return FAIL(error, EINVAL, "that format holds whole stacks, and has no views to choose");
    if (settings->baselines.count &&
        (settings->format == FORMAT_PPROF || (views && view_of(settings) != VIEW_TOTALS)))
        return FAIL(error, EINVAL, "--diff compares functions, as text, json, folded or html");
    if (settings->format >= FORMAT_HTML && !settings->output && isatty(STDOUT_FILENO))
        return FAIL(error, EINVAL, "that format is not for a terminal: name a file with -o");
    return 0;
}

static int load(struct profile *profile, const text_list *paths, struct settings *settings,
                tly_error *error)
{
    AUTO(progress_end) struct progress progress = {0};
    ARRAY_EACH (path, paths) {
        TRY(check_output_is_not(settings->output, *path, error));
        progress_start(&progress, *path, &settings->reading.options);
        TRY(profile_load(profile, *path, &settings->reading.options, error));
    }
    const char *event = settings->reading.options.off_cpu ? OFF_CPU_EVENT : settings->event;
    return profile_choose_events(profile, event, error);
}

static struct report describe(const struct settings *settings, FILE *out)
{
    struct winsize terminal = {0};
    ioctl(fileno(out), TIOCGWINSZ, &terminal);
    return (struct report){.out = out,
                           .view = view_of(settings),
                           .function = settings->callers ?: settings->callees,
                           .rows = settings->all ? SIZE_MAX : settings->limit,
                           .least_share = (settings->least_percent ?: !settings->all) / 100,
                           .width = terminal.ws_col,
                           .folds_periods = settings->periods};
}

static int write_folded(const struct report *report)
{
    print_caveats(report->profile);
    if (report->baseline)
        print_caveats(report->baseline);
    if (report->profile->events.count > 1) {
        fputs("tallyho: These are the stacks of ", stderr);
        text_write_printable(stderr, report->profile->events.items[0].name);
        fputs(" only. -e chooses another event.\n", stderr);
    }
    return report_as_folded(report);
}

static int write_report(const struct settings *settings, const struct report *report,
                        tly_error *error)
{
    if (settings->annotated)
        return render_annotation(report->out, report->profile, settings->annotated, error);
    if (settings->format == FORMAT_HTML)
        return render_html(report->out, report->profile, report->baseline, error);
    if (settings->format == FORMAT_PPROF)
        return render_pprof(report->out, report->profile, error);
    int status = settings->format == FORMAT_JSON     ? report_as_json(report)
                 : settings->format == FORMAT_FOLDED ? write_folded(report)
                                                     : report_as_text(report);
    return status < 0 ? FAIL_MEMORY(error) : 0;
}

static void settings_free(struct settings **settings)
{
    array_free(&(*settings)->inputs);
    array_free(&(*settings)->baselines);
}

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(settings_free) struct settings *settings = context;
    for (; *operands; operands++)
        TRY(option_texts(&settings->inputs, *operands, error));
    if (!settings->inputs.count)
        TRY(option_texts(&settings->inputs, DEFAULT_RECORDING, error));
    settings->reading.options.uses_cache = !settings->reading.refuses_cache;
    TRY(check_combination(settings, error));
    settings->reading.options.timeline_limit =
        settings->format == FORMAT_HTML ? HTML_TIMELINE_LIMIT : 0;

    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, settings->output ?: "-", OUTPUT_RESULTS, error));
    AUTO(profile_free) struct profile profile = {0}, baseline = {0};
    struct report report = describe(settings, file.out);
    report.profile = &profile;
    TRY(load(&profile, &settings->inputs, settings, error));
    if (settings->baselines.count) {
        report.baseline = &baseline;
        TRY(load(&baseline, &settings->baselines, settings, error));
    }
    TRY(report_check(&report, error));
    TRY(write_report(settings, &report, error));
    return output_file_finish(&file, error);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where a recording's samples fell",
    .usage = "[-i FILE]... [--format " FORMATS "] [-o FILE]",
    .examples = "  tallyho report\n"
                "  tallyho report --callers malloc\n"
                "  tallyho report --format html -o profile.html\n"
                "  tallyho report --diff before.data -i after.data\n",
    .groups = {{NULL, file_options},
               {"Views", view_options},
               {"Filters", filter_options},
               {"Names", naming_options, FIELD(reading)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
