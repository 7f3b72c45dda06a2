#include "cli/reporting.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file/output_file.h"
#include "profile/core_types.h"
#include "profile/filter.h"
#include "profile/labels.h"
#include "profile/short_names.h"
#include "render/annotate/annotate.h"
#include "render/export/callgrind.h"
#include "render/export/pprof.h"
#include "render/page/html.h"
#include "render/page/svg.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static int option_format(void *field, const char *argument, tly_error *error)
{
    int choice = option_choice(REPORT_FORMATS, argument ?: "json", error);
    if (choice < 0)
        error_hint(error, "html and svg are flame graphs, and folded suits other such tools");
    TRY(choice);
    *(enum report_format *)field = FORMAT_TEXT + choice;
    return 0;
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
        return FAIL(error, EINVAL, "'%s' is not a span of seconds such as '1.5,4', '2,' or ',0.5'",
                    argument);
    return 0;
}

#define FIELD(name) offsetof(struct reporting, name)

/* clang-format off */
#define OUTPUT_OPTIONS(formats, help_of_all) \
    {"format", 0, formats, option_format, FIELD(format), \
     "the format (default: by the extension of -o, or text)"}, \
    {"output", 'o', "FILE", option_text, FIELD(output), \
     "write to FILE instead of standard output"}, \
    {"limit", 0, "N", option_count, FIELD(limit), "show at most N rows of each table"}, \
    {"all", 0, NULL, option_flag, FIELD(all), help_of_all}, \
    {"source", 0, NULL, option_flag, FIELD(holds_source), "put the source text in an html page"}, \
    {"full-names", 0, NULL, option_flag, FIELD(has_full_names), \
     "show template arguments in full"}, \
    {"json", 0, NULL, option_format, FIELD(format)}, \
    {"stdio", 0, NULL, option_ignored}, \
    {"force", 'f', NULL, option_ignored}
/* clang-format on */

const struct command_option report_output_options[] = {
    OUTPUT_OPTIONS(REPORT_FORMATS, "show every row, and every branch of a tree"), {0}};

const struct command_option diff_output_options[] = {OUTPUT_OPTIONS(DIFF_FORMATS, "show every row"),
                                                     {0}};

const struct command_option report_filter_options[] = {
    {"event", 'e', "EVENT", option_text, FIELD(event), "only this event"},
    {"thread", 0, "LIST", option_text, FIELD(reading.options.filter.threads),
     "only these threads, by ID or name"},
    {"pid", 0, "LIST", option_text, FIELD(reading.options.filter.processes),
     "only these processes, by ID"},
    {"time", 0, "FROM,UNTIL", option_time, FIELD(reading.options.filter),
     "only this range, in seconds from the first sample"},
    {"function", 0, "PATTERN", option_text, FIELD(reading.options.filter.function),
     "only stacks that contain a matching function"},
    {"object", 0, "PATTERN", option_text, FIELD(reading.options.filter.object),
     "only samples in a matching program or library"},
    {"dsos", 'd', "PATTERN", option_text, FIELD(reading.options.filter.object)},
    {"comms", 'c', "LIST", option_text, FIELD(reading.options.filter.threads)},
    {"tid", 0, "LIST", option_text, FIELD(reading.options.filter.threads)},
    {0}};

static enum report_view view_of(const struct reporting *settings)
{
    return settings->callers                    ? VIEW_CALLERS
           : settings->callees                  ? VIEW_CALLEES
           : settings->inverted                 ? VIEW_INVERTED_TREE
           : settings->tree                     ? VIEW_TREE
           : settings->reading.options.memory   ? VIEW_MEMORY
           : settings->reading.options.branches ? VIEW_BRANCHES
                                                : settings->sort;
}

static enum report_format format_of_name(const char *path)
{
    static const struct {
        const char *pattern;
        enum report_format format;
    } endings[] = {{"*.json", FORMAT_JSON},
                   {"*.folded", FORMAT_FOLDED},
                   {"*.html", FORMAT_HTML},
                   {"*.htm", FORMAT_HTML},
                   {"*.svg", FORMAT_SVG},
                   {"*.pb.gz", FORMAT_PPROF},
                   {"*.pprof", FORMAT_PPROF},
                   {"*.callgrind", FORMAT_CALLGRIND},
                   {"*callgrind.out*", FORMAT_CALLGRIND}};
    for (size_t i = 0; path && i < LENGTH_OF(endings); i++)
        if (!fnmatch(endings[i].pattern, basename(path), FNM_CASEFOLD))
            return endings[i].format;
    return FORMAT_TEXT;
}

/* The page has both forms of a name. */
static bool folds_names(const struct reporting *settings)
{
    return settings->format == FORMAT_TEXT || settings->format == FORMAT_SVG;
}

/* Why the options can't be used together, or NULL. */
static const char *find_conflict(const struct reporting *settings)
{
    const struct profile_options *reading = &settings->reading.options;
    bool is_tree = settings->tree || settings->inverted, is_export = settings->format > FORMAT_JSON;
    bool has_own_order = settings->sort && !(is_tree && settings->sort == VIEW_TOTALS);
    has_own_order |= settings->keys.count && settings->format <= FORMAT_JSON && !is_tree &&
                     !settings->baselines.count;
    int views = !!settings->callers + !!settings->callees + !!settings->annotated + is_tree +
                reading->memory + reading->branches + has_own_order;
    bool is_diff = settings->baselines.count;
    if (views > 1)
        return "choose one of --sort, --callers, --callees, --tree, --annotate, --memory and "
               "--branches";
    if (is_tree && settings->format != FORMAT_TEXT)
        return "--tree and --inverted come only as text";
    if (settings->annotated && settings->format != FORMAT_TEXT && settings->format != FORMAT_HTML)
        return "an annotation comes only as text or html";
    if (settings->holds_source && settings->format != FORMAT_HTML)
        return "--source has no effect without --format html or -o NAME.html";
    if (settings->has_full_names && !folds_names(settings) && settings->format != FORMAT_HTML)
        return "--full-names has no effect on that format, which always has them";
    if (is_export && ((views && !settings->annotated) || settings->limit || settings->all))
        return "that format holds whole stacks, and has no views or rows to choose";
    if (is_diff &&
        (settings->format >= FORMAT_PPROF || (views && view_of(settings) != VIEW_TOTALS)))
        return "--diff compares functions, as text, json, folded, html or svg";
    if (settings->all && (settings->limit || settings->least_percent > 0))
        return "give --all or a limit, not both";
    if (settings->limit && (is_tree || settings->annotated))
        return "--limit has no effect on --tree or --annotate";
    if (settings->least_percent > 0 && !is_tree)
        return "--percent-limit has no effect without --tree or --inverted; --limit shortens a "
               "table";
    if (settings->periods && settings->format != FORMAT_FOLDED)
        return "--periods has no effect without --format folded";
    if (settings->shows_samples &&
        (is_tree || settings->periods || (is_diff && settings->format != FORMAT_JSON)))
        return "-n has no effect with --tree, --diff or --periods";
    if (reading->off_cpu && settings->event)
        return "give -e or --off-cpu, not both: each chooses the event to show";
    if (settings->format >= FORMAT_HTML && !settings->output && isatty(STDOUT_FILENO))
        return "that format is not for a terminal: name a file with -o";
    return NULL;
}

static int load(struct profile *profile, const text_list *paths, struct reporting *settings,
                tly_error *error)
{
    ARRAY_EACH (path, paths) {
        TRY(reading_begin(&settings->reading, *path, settings->output, error));
        int code = profile_load(profile, *path, &settings->reading.options, error);
        reading_end(&settings->reading);
        if (code == -ENOENT && !strcmp(*path, DEFAULT_RECORDING))
            error_hint(error,
                       "make one with 'tallyho record -- COMMAND', or name another recording");
        if (code == -ENOENT && !strcmp(*path, DEFAULT_RECORDING ".old"))
            error_hint(error, "record twice, or name the two recordings");
        TRY(code);
    }
    profile->suggests_debuginfod =
        !settings->reading.options.debuginfod && *(getenv("DEBUGINFOD_URLS") ?: "");
    const char *event = settings->reading.options.off_cpu ? OFF_CPU_EVENT : settings->event;
    return profile_choose_events(profile, event, error);
}

/* A pipe can't be read twice, so its profile stays as it is. */
static int load_again(struct profile *profile, const text_list *paths, struct reporting *settings,
                      tly_error *error)
{
    struct stat status;
    ARRAY_EACH (path, paths)
        if (!strcmp(*path, "-") || stat(*path, &status) || !S_ISREG(status.st_mode))
            return 0;
    profile_free(profile);
    return load(profile, paths, settings, error);
}

static bool mixes_stacks(const struct profile *profile, const struct profile *baseline)
{
    ARRAY_EACH (event, &profile->events) {
        const struct profile_event *earlier = profile_event_named(baseline, event->name) ?: event;
        if (event->lacks_some_stacks || earlier->lacks_some_stacks ||
            earlier->has_stacks != event->has_stacks)
            return true;
    }
    return false;
}

/* Inlined functions are named only where there are stacks. If just some recordings have them, all
 * are read again without, or one function would have different rows and costs in each kind. */
static int load_both(struct profile *profile, struct profile *baseline, struct reporting *settings,
                     tly_error *error)
{
    struct profile_options *options = &settings->reading.options;
    TRY(load(profile, &settings->inputs, settings, error));
    if (settings->baselines.count) {
        TRY(load(baseline, &settings->baselines, settings, error));
        TRY(filter_check_comparison(&options->filter, profile, baseline, error));
    }
    if (options->inlining != INLINE_IN_STACKS || !mixes_stacks(profile, baseline))
        return 0;
    options->inlining = INLINE_NEVER;
    TRY(load_again(profile, &settings->inputs, settings, error));
    return settings->baselines.count ? load_again(baseline, &settings->baselines, settings, error)
                                     : 0;
}

static struct report describe(const struct reporting *settings, FILE *out)
{
    struct winsize terminal = {0};
    ioctl(fileno(out), TIOCGWINSZ, &terminal);
    return (struct report){
        .out = out,
        .view = view_of(settings),
        .keys =
            settings->tree || settings->inverted ? (struct group_keys){.count = 0} : settings->keys,
        .baseline_name = settings->baselines.count == 1 ? settings->baselines.items[0]
                                                        : "the baseline recordings",
        .function = settings->callers ?: settings->callees,
        .holds_source = settings->holds_source,
        .has_full_names = settings->has_full_names,
        .rows = settings->all ? SIZE_MAX : settings->limit,
        .least_share = (settings->least_percent ?: !settings->all) / 100,
        .width = terminal.ws_col,
        .folds_periods = settings->periods,
        .shows_samples = settings->shows_samples};
}

static void print_event_choice(const struct profile *profile)
{
    if (profile->events.count > 1)
        text_print(stderr, "tallyho: These are the stacks of %s only. -e chooses another event.\n",
                   profile->events.items[0].name);
}

static int write_folded(const struct report *report)
{
    print_notes(report->profile);
    if (report->baseline)
        print_notes(report->baseline);
    print_event_choice(report->profile);
    return report_as_folded(report);
}

static int choose_hottest(const struct profile *profile, const char **name, tly_error *error)
{
    ARRAY_EACH (event, &profile->events) {
        AUTO(array_free) profile_table table = {0};
        if (table_build(&table, profile, event, BY_FUNCTION))
            return FAIL_MEMORY(error);
        if (table.count) {
            *name = profile->functions.items[table.items[0].subject].name;
            return 0;
        }
    }
    return FAIL(error, ENODATA, "the recording has no samples");
}

static int write_report(const struct reporting *settings, const struct report *report,
                        tly_error *error)
{
    if (settings->format == FORMAT_HTML)
        return render_html(report, error);
    if (settings->annotated)
        return render_annotation(report, settings->annotated, error);
    if (settings->format == FORMAT_SVG) {
        print_event_choice(report->profile);
        return render_svg(report, error);
    }
    if (settings->format == FORMAT_PPROF)
        return render_pprof(report->out, report->profile, error);
    if (settings->format == FORMAT_CALLGRIND)
        return render_callgrind(report->out, report->profile, error);
    TRY(settings->format == FORMAT_FOLDED ? report_check_first_event(report, error) : 0);
    int status = settings->format == FORMAT_JSON     ? report_as_json(report)
                 : settings->format == FORMAT_FOLDED ? write_folded(report)
                                                     : report_as_text(report);
    return status < 0 ? FAIL_MEMORY(error) : 0;
}

void reporting_free(struct reporting **settings)
{
    array_free(&(*settings)->inputs);
    array_free(&(*settings)->baselines);
}

int reporting_run(struct reporting *settings, tly_error *error)
{
    settings->format = settings->format ?: format_of_name(settings->output);
    if (!settings->inputs.count)
        TRY(option_texts(&settings->inputs, DEFAULT_RECORDING, error));
    const char *conflict = find_conflict(settings);
    if (conflict)
        return FAIL(error, EINVAL, "%s", conflict);
    settings->reading.options.splits_core_types = core_type_is_named(settings->event ?: "");
    settings->reading.options.lines |= settings->format >= FORMAT_PPROF;
    settings->reading.options.instructions = settings->annotated || view_of(settings) == VIEW_LINES;
    if (settings->format == FORMAT_HTML)
        html_prepare(&settings->reading.options);
    if (settings->format == FORMAT_CALLGRIND)
        callgrind_prepare(&settings->reading.options);

    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, settings->output ?: "-", OUTPUT_RESULTS, error));
    AUTO(profile_free) struct profile profile = {0}, baseline = {0};
    struct report report = describe(settings, file.out);
    report.profile = &profile;
    report.baseline = settings->baselines.count ? &baseline : NULL;
    TRY(load_both(&profile, &baseline, settings, error));
    if (profile_label(&profile, report.baseline ? &baseline : NULL) < 0)
        return FAIL_MEMORY(error);
    if (folds_names(settings) && !settings->has_full_names) {
        short_names_use(&profile);
        short_names_use(&baseline);
    }
    if (settings->annotated && !*settings->annotated)
        TRY(choose_hottest(&profile, &settings->annotated, error));
    report.function = report.function ?: settings->annotated;
    TRY(report_check(&report, error));
    TRY(write_report(settings, &report, error));
    return output_file_finish(&file, error);
}
