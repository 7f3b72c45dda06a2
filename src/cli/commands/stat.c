#include "base/scope.h"
#include "cli/catalog_options.h"
#include "cli/count_printer.h"
#include "cli/exact_options.h"
#include "cli/multiplex_options.h"
#include "cli/target_options.h"
#include "cli/trigger_options.h"
#include "measure/repeats.h"
#include "measure/variation.h"
#include "os/clock.h"
#include "os/process/limits.h"
#include "target/interrupt.h"

#include <string.h>

#define USUAL_EVENTS                                                                               \
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,"         \
    "branch-misses"
#define EXACT_EVENTS                                                                               \
    "instructions,branches,conditional-branches,calls,returns,loads,stores,syscalls"
#define SIMULATED_EVENTS                                                                           \
    "cycles,cycles:k,instructions,branches,branch-misses,cache-references,cache-misses"
/* These follow them unless -d is given, which has most of them. */
#define SIMULATED_CACHES                                                                           \
    "L1-dcache-loads,L1-dcache-load-misses,L1-icache-load-misses,LLC-loads,LLC-load-misses,"       \
    "dTLB-load-misses"

struct settings {
    text_list events, metrics;
    bool skips_thresholds;
    struct catalog catalog;
    uint64_t interval_ms, intervals, timeout_ms, repeats;
    unsigned detail;
    bool counts_nothing, per_thread, per_process, per_cpu;
    struct multiplex_settings multiplexing;
    struct format_settings format;
    struct measure_request request;
};

static int option_detail(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    ++*(unsigned *)field;
    return 0;
}

static int option_topdown(void *field, const char *argument, tly_error *error)
{
    (void)argument;
    return option_texts(field, "topdown", error);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"event", 'e', "EVENTS", option_texts, FIELD(events), "what to count; see 'tallyho list'"},
    {"metrics", 'M', "METRICS", option_texts, FIELD(metrics),
     "compute metrics, metric groups or NAME=FORMULA"},
    {"metric-no-threshold", 0, NULL, option_flag, FIELD(skips_thresholds),
     "skip the events that only metric thresholds need"},
    {"detailed", 'd', NULL, option_detail, FIELD(detail),
     "add cache events; -dd and -ddd add more"},
    {"null", 'n', NULL, option_flag, FIELD(counts_nothing),
     "report only times, and open no counters"},
    {"interval-print", 'I', "MS", option_count, FIELD(interval_ms),
     "also report the counts every MS milliseconds"},
    {"repeat", 'r', "N", option_count, FIELD(repeats),
     "run N times, and report the mean and spread"},
    {"per-thread", 0, NULL, option_flag, FIELD(per_thread), "also report each thread"},
    {"per-process", 0, NULL, option_flag, FIELD(per_process), "also report each process"},
    {"per-cpu", 'A', NULL, option_flag, FIELD(per_cpu), "also report each CPU"},
    {"no-aggr", 0, NULL, option_flag, FIELD(per_cpu)},
    {"topdown", 0, NULL, option_topdown, FIELD(metrics)},
    {0},
};

static const struct command_option run_options[] = {
    {"timeout", 0, "MS", option_count, FIELD(timeout_ms),
     "end after MS milliseconds; a command gets SIGTERM"},
    {"interval-count", 0, "N", option_count, FIELD(intervals), "end after N intervals of -I"},
    {"pre", 0, "COMMAND", option_text, FIELD(request.before),
     "run COMMAND before each run, uncounted"},
    {"post", 0, "COMMAND", option_text, FIELD(request.after),
     "run COMMAND after each run, uncounted"},
    {0},
};

static int choose_times(struct settings *settings, tly_error *error)
{
    if (settings->intervals && (!settings->interval_ms || settings->timeout_ms))
        return FAIL(error, EINVAL, "--interval-count needs -I, and can't be used with --timeout");
    if (settings->interval_ms > UINT32_MAX)
        return FAIL(error, EINVAL, "the interval of -I is at most %u ms", UINT32_MAX);
    uint64_t limit_ms =
        settings->timeout_ms ?: MIN(settings->intervals, UINT32_MAX + 1ULL) * settings->interval_ms;
    if (limit_ms > UINT32_MAX)
        return FAIL(error, EINVAL, "a run can be limited to at most %u ms", UINT32_MAX);
    settings->request.interval_ns = settings->interval_ms * NS_PER_MS;
    settings->request.limit_ns = limit_ms * NS_PER_MS;
    return 0;
}

static bool names_events(const struct settings *settings)
{
    return settings->events.count || settings->metrics.count || settings->multiplexing.sets.count;
}

static int check_settings(struct settings *settings, tly_error *error)
{
    struct measure_request *request = &settings->request;
    bool is_by_task = settings->per_thread || settings->per_process;
    if (settings->per_thread + settings->per_process + settings->per_cpu > 1)
        return FAIL(error, EINVAL, "give one of --per-thread, --per-process and --per-cpu");
    if (is_by_task && target_is_on_cpus(request->target.kind))
        return FAIL(error, EINVAL, "--per-thread and --per-process need a command, -p or -t");
    if (settings->repeats && !request->target.argv)
        return FAIL(error, EINVAL, "-r needs a command to repeat");
    if (settings->repeats && (is_by_task || settings->interval_ms))
        return FAIL(error, EINVAL,
                    "-r can't be used with -I, --per-thread or --per-process, "
                    "whose rows differ from run to run");
    if (settings->format.prometheus && (!settings->interval_ms || is_by_task))
        return FAIL(error, EINVAL,
                    "--prometheus needs -I, and takes no split by thread or process");
    if (settings->counts_nothing &&
        (names_events(settings) || settings->detail || request->exact.is_explicit))
        return FAIL(error, EINVAL, "-n counts nothing, so it takes no events and no --exact");
    if (settings->detail && request->exact.is_explicit && !request->exact.simulates)
        return FAIL(error, EINVAL, "-d has no effect with --exact, which counts no cache events");
    if (settings->skips_thresholds && !settings->metrics.count)
        return FAIL(error, EINVAL, "--metric-no-threshold has no effect without -M");
    TRY(catalog_check_used(&settings->catalog, names_events(settings), error));
    TRY(choose_times(settings, error));
    if (is_by_task)
        request->split = settings->per_thread ? SPLIT_THREAD : SPLIT_PROCESS;
    else if (settings->per_cpu)
        request->split = SPLIT_CPU;
    else if (request->target.cgroup && strchr(request->target.cgroup, ','))
        request->split = SPLIT_CGROUP;
    return 0;
}

/* Those of perf stat -d, -dd and -ddd. */
static int add_details(unsigned detail, struct event_list *events, tly_error *error)
{
    static const char *const levels[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,"
         "iTLB-loads,iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses"};
    for (size_t i = 0; i < MIN(detail, LENGTH_OF(levels)); i++)
        TRY(event_list_parse(events, levels[i], NULL, error));
    return 0;
}

static int choose_events(struct settings *settings, struct event_list *events, tly_error *error)
{
    TRY(catalog_parse_events(&settings->catalog, &settings->events, events, error));
    const struct target_spec *target = &settings->request.target;
    struct metrics_request metrics = {
        settings->metrics.items,    settings->metrics.count,
        &settings->catalog,         target->kind == TARGET_CPUS && !cpus_count(&target->cpus),
        settings->skips_thresholds, settings->request.exact.simulates};
    TRY(metrics_plan(&settings->request.metrics, &metrics, events, error));
    struct event_lookups lookups = catalog_lookups(&settings->catalog);
    TRY(multiplex_settings_add_sets(&settings->multiplexing, events, &lookups, error));
    const struct measure_request *request = &settings->request;
    bool is_default = !events->events.count;
    if (is_default && !settings->counts_nothing)
        TRY(event_list_parse(events,
                             request->exact.simulates     ? SIMULATED_EVENTS
                             : request->exact.is_explicit ? EXACT_EVENTS
                                                          : USUAL_EVENTS,
                             NULL, error));
    if (is_default && request->exact.simulates && !settings->detail)
        TRY(event_list_parse(events, SIMULATED_CACHES, NULL, error));
    TRY(add_details(settings->detail, events, error));
    bool is_plain = !settings->format.separator && !request->interval_ns &&
                    request->split == SPLIT_NONE && !request->exact.is_explicit;
    if (!is_default || !(is_plain || settings->counts_nothing))
        return 0;
    bool has_rusage =
        request->target.kind == TARGET_COMMAND && !trigger_options_any(&request->triggers);
    return event_list_parse(
        events, has_rusage ? "duration_time,user_time,system_time,max-rss" : "duration_time", NULL,
        error);
}

struct repetition {
    struct repeats *repeats;
    struct measure_outcome latest;
};

static int add_run(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    struct repetition *repetition = context;
    if (repetition->latest.interruption && repetition->repeats->runs)
        return 0; /* a part of a run would pull the mean down */
    return repeats_add(repetition->repeats, rows, elapsed_ns, error);
}

/* A run that fails does not end the series, but the first such status becomes ours. */
static int measure_repeatedly(const struct settings *settings, struct count_printer *printer,
                              struct measure_outcome *overall, tly_error *error)
{
    AUTO(repeats_free) struct repeats repeats = {0};
    struct repetition repetition = {&repeats};
    struct measure_sink sink = {.totals = add_run, .context = &repetition};
    while (printer->runs < settings->repeats && !overall->interruption) {
        int code = measure_run(&settings->request, &sink, &repetition.latest, error);
        struct measure_outcome outcome = repetition.latest;
        if (code < 0) {
            *overall = outcome;
            return code;
        }
        bool is_in_mean = EXCHANGE(printer->runs, repeats.runs) < repeats.runs;
        if (outcome.exit_status && !overall->exit_status && !outcome.interruption)
            fprintf(stderr, "tallyho: run %ju exited with status %d, and is in the mean\n",
                    (uintmax_t)printer->runs, outcome.exit_status);
        overall->exit_status = overall->exit_status ?: outcome.exit_status;
        overall->interruption = outcome.interruption;
        overall->variation_sources |= outcome.variation_sources;
        overall->used_sources |= outcome.used_sources;
        if (outcome.interruption)
            fprintf(stderr, "tallyho: run %ju was interrupted, and is %s\n",
                    (uintmax_t)printer->runs + !is_in_mean,
                    is_in_mean ? "all that there is to show" : "left out of the mean");
    }
    AUTO(array_free) row_list rows = {0};
    int code = repeats_summarise(&repeats, &rows, error);
    const struct long_text variation = variation_text(overall->variation_sources);
    ARRAY_EACH (row, &rows)
        if (source_is_engine(row->count.source) && row->spread.min < row->spread.max)
            row->count.reason = row->count.reason ?: variation.text;
    if (!code)
        code =
            count_printer_totals(printer, &rows, repeats.elapsed_ns / MAX(printer->runs, 1), error);
    if (code < 0)
        overall->exit_status = 0;
    return code;
}

static void release_settings(struct settings **settings)
{
    array_free(&(*settings)->events);
    array_free(&(*settings)->metrics);
    metrics_free(&(*settings)->request.metrics);
    catalog_free(&(*settings)->catalog);
    multiplex_settings_free(&(*settings)->multiplexing);
    array_free(&(*settings)->request.target.ids);
    trigger_options_free(&(*settings)->request.triggers);
}

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(release_settings) struct settings *settings = context;
    struct measure_request *request = &settings->request;
    TRY(target_options_finish(&request->target, operands, error));
    TRY(check_settings(settings, error));
    request->exact.notes_variation = settings->repeats > 1;
    AUTO(event_list_free) struct event_list events = {0};
    TRY(choose_events(settings, &events, error));
    request->events = &events;
    request->wants_regions = true;
    request->exact.offers_pmu = request->exact.is_explicit;
    TRY(multiplex_settings_apply(&settings->multiplexing, request, error));

    AUTO(count_printer_close)
    struct count_printer printer = {.format = &settings->format,
                                    .request = request,
                                    .hides_missing = !names_events(settings),
                                    .expects_intervals = request->interval_ns};
    TRY(count_printer_open(&printer, error));
    limits_raise_files();
    TRY(interrupt_catch(error));
    struct measure_sink sink = {count_printer_interval, count_printer_totals, &printer};
    struct measure_outcome outcome = {0};
    int code = settings->repeats ? measure_repeatedly(settings, &printer, &outcome, error)
                                 : measure_run(request, &sink, &outcome, error);
    if (code == 0)
        error->code = 0;
    exact_tell_pmu_use(&request->exact, outcome.used_sources);
    return outcome.exit_status ?: code;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Count the events of a command, a process, CPUs or a cgroup",
    .usage = TARGET_USAGE,
    .examples = "  tallyho stat -- xz -k data\n"
                "  tallyho stat -e cycles,instructions -r 5 -- ./program\n"
                "  tallyho stat -M ipc,topdown -- ./program\n"
                "  tallyho stat --simulate -- ./program\n"
                "  tallyho stat -I 1000 --per-thread -p $(pidof server)\n",
    .groups = {{"Counting", options, 0},
               {"The run", run_options, 0},
               {"Exact counts", exact_options, FIELD(request.exact)},
               {"Target", target_options, FIELD(request.target)},
               {"Triggers", trigger_options, FIELD(request.triggers)},
               {"Multiplexing", multiplex_options, FIELD(multiplexing)},
               {"Catalog", catalog_options, FIELD(catalog)},
               {"Output", format_options, FIELD(format)}},
    .settings_size = sizeof(struct settings),
    .runs_command = true,
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
