#include "base/scope.h"

#include "cli/catalog_options.h"
#include "cli/compare/commands.h"
#include "cli/compare/outputs.h"
#include "cli/exact_options.h"
#include "compare/gate.h"
#include "os/clock.h"
#include "os/file/output_file.h"
#include "os/process/limits.h"
#include "render/compare/comparison.h"
#include "target/interrupt.h"

#include <math.h>
#include <string.h>

enum {
    EXIT_PAST_LIMIT = 1
};

struct given_number {
    bool is_given;
    double value;
};

struct settings {
    text_list events, patterns;
    benchmark_limits limits;
    struct intern strings;
    struct catalog catalog;
    struct given_number fail_above, margin, seconds, warm_ups;
    const char *save, *baseline;
    struct command_settings commands;
    struct outputs outputs;
    struct comparison_options comparison;
};

static int parse_given(void *field, const char *argument, tly_error *error)
{
    struct given_number *number = field;
    number->is_given = true;
    TRY(option_percent(&number->value, argument, error));
    return number->value < 1e9 ? 0 : FAIL(error, ERANGE, "%s is too large", argument);
}

static int parse_seconds(void *field, const char *argument, tly_error *error)
{
    return option_number(&(double){0}, argument, error) ?: parse_given(field, argument, error);
}

static int parse_warm_ups(void *field, const char *argument, tly_error *error)
{
    return text_to_u64(argument, &(uint64_t){0})
               ? parse_given(field, argument, error)
               : FAIL(error, EINVAL, "'%s' is not a whole number", argument);
}

/* A benchmark's name may have an equals sign of its own. */
static int parse_limit(void *field, const char *argument, tly_error *error)
{
    struct settings *settings = field;
    const char *sign = strrchr(argument, '=');
    struct given_number own;
    TRY(parse_given(sign ? &own : &settings->fail_above, sign ? sign + 1 : argument, error));
    if (!sign)
        return 0;
    const char *pattern =
        intern_format(&settings->strings, "%.*s", (int)(sign - argument), argument);
    return pattern &&
                   ARRAY_PUSH(&settings->limits, (struct benchmark_limit){pattern, own.value / 100})
               ? 0
               : FAIL_MEMORY(error);
}

static int parse_pattern(void *field, const char *argument, tly_error *error)
{
    struct settings *settings = field;
    settings->comparison.request.exact.is_explicit = true;
    return option_texts(&settings->patterns, argument, error);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"event", 'e', "EVENTS", option_texts, FIELD(events),
     "the events to decide on (default: CPU time)"},
    {"time", 0, "SECONDS", parse_seconds, FIELD(seconds),
     "stop after this time at the latest (default 10)"},
    {"runs", 'r', "N", option_count, FIELD(comparison.rounds), "run each command exactly N times"},
    {"warmup", 'w', "N", parse_warm_ups, FIELD(warm_ups),
     "first run each N times unmeasured (1; exact: 0)"},
    {"ignore-failure", 'i', NULL, option_flag, FIELD(comparison.request.ignores_failure),
     "also measure runs that exit with an error"},
    {"margin", 0, "PERCENT", parse_given, FIELD(margin),
     "treat smaller differences as the same (default 1)"},
    {0},
};

static const struct command_option gate_options[] = {
    {"benchmarks", 0, "PATTERN", parse_pattern, 0, "judge each function that matches by itself"},
    {"fail-above", 0, "[NAME=]PERCENT", parse_limit, 0,
     "exit 1 if certainly more than PERCENT worse"},
    {"save", 0, "FILE", option_text, FIELD(save), "save the last command's runs as a baseline"},
    {"baseline", 0, "FILE", option_text, FIELD(baseline), "compare with a saved baseline"},
    {0},
};

/* All that one run of the command owns. */
struct job {
    struct settings *settings;
    struct event_list events;
    struct baseline how;
    struct comparison comparison;
    struct output_file saved;
};

static void job_free(struct job *job)
{
    output_file_close(&job->saved);
    outputs_close(&job->settings->outputs);
    comparison_free(&job->comparison);
    surroundings_free(&job->how.surroundings);
    commands_free(&job->settings->commands);
    event_list_free(&job->events);
    array_free(&job->settings->events);
    array_free(&job->settings->patterns);
    array_free(&job->settings->limits);
    intern_free(&job->settings->strings);
    catalog_free(&job->settings->catalog);
}

static int add_commands(struct job *job, char **commands, tly_error *error)
{
    struct settings *settings = job->settings;
    if (settings->baseline && !ARRAY_PUSH(&job->comparison.candidates, (struct candidate){0}))
        return FAIL_MEMORY(error);
    TRY(commands_add(&settings->commands, commands, &job->comparison, error));
    if (job->comparison.candidates.count == 1 &&
        (settings->fail_above.is_given || settings->limits.count || settings->margin.is_given))
        return FAIL(error, EINVAL, "--fail-above and --margin need something to compare with");
    if (settings->seconds.is_given && settings->comparison.rounds)
        return FAIL(error, EINVAL,
                    "--time has no effect with --runs, which fixes the number of runs");
    return 0;
}

/* What the command line leaves open is measured as the baseline was. */
static int use_baseline(struct job *job, tly_error *error)
{
    struct settings *settings = job->settings;
    struct candidate *saved = job->comparison.candidates.items;
    struct exact_choice *exact = &settings->comparison.request.exact;
    struct baseline then;
    TRY(baseline_read(settings->baseline, &then, saved, error));
    if (then.exact.simulates && !exact->simulates)
        TRY(exact_choose_model(exact, strcmp(then.exact.model.name, HOST_MODEL) ? NULL : HOST_MODEL,
                               error));
    exact->is_explicit |= then.exact.is_explicit;
    exact->pins_random |= then.exact.pins_random;
    pin_choice_complete(&exact->pinned, then.exact.pinned.pins);
    exact->cpu_level = exact->cpu_level ?: then.exact.cpu_level;
    if (!settings->events.count && then.events[0] && !ARRAY_PUSH(&settings->events, then.events))
        return FAIL_MEMORY(error);
    settings->comparison.request.hides_benchmarks =
        then.hides_benchmarks && !settings->patterns.count;
    for (size_t i = 0, count = settings->patterns.count ? 0 : then.patterns.count; i < count; i++)
        TRY(option_texts(&settings->patterns, then.patterns.items[i], error));
    for (size_t i = 1; i < job->comparison.candidates.count; i++) {
        TRY(baseline_check(&then, saved, &saved[i], exact, error));
        TRY(candidate_set_command(&saved[i], saved[i].command, saved->uses_shell, error));
    }
    return 0;
}

static int add_unless_named(struct event_list *events, const char *name, enum event_meaning meaning,
                            tly_error *error)
{
    ARRAY_EACH (event, &events->events)
        if (event->meaning == meaning)
            return 0;
    return event_list_parse(events, name, NULL, error);
}

static int choose_events(struct job *job, tly_error *error)
{
    struct comparison_options *comparison = &job->settings->comparison;
    if (job->settings->margin.is_given && comparison->request.exact.is_explicit &&
        !comparison->request.exact.simulates)
        return FAIL(error, EINVAL,
                    "--margin has no effect on exact counts; --fail-above sets a limit");
    TRY(catalog_check_used(&job->settings->catalog, job->settings->events.count, error));
    TRY(catalog_parse_events(&job->settings->catalog, &job->settings->events, &job->events, error));
    job->how = (struct baseline){.exact = comparison->request.exact, .events = ""};
    job->how.hides_benchmarks = comparison->request.hides_benchmarks;
    comparison->request.benchmark_patterns = job->how.patterns =
        (trigger_names){job->settings->patterns.items, job->settings->patterns.count};
    ARRAY_EACH (text, &job->settings->events) {
        const char *before = job->how.events;
        job->how.events =
            intern_format(&job->events.storage, "%s%s%s", before, *before ? "," : "", *text);
        if (!job->how.events)
            return FAIL_MEMORY(error);
    }
    if (!job->events.events.count)
        TRY(event_list_parse(&job->events,
                             job->how.exact.simulates     ? "cycles"
                             : job->how.exact.is_explicit ? "instructions"
                                                          : "task-clock",
                             NULL, error));
    comparison->deciding_events = job->events.events.count;
    comparison->request.events = &job->events;
    /* With no events named, these explain a change in cycles. */
    if (job->how.exact.simulates && !job->settings->events.count)
        TRY(event_list_parse(&job->events,
                             "instructions,branch-misses,L1-dcache-load-misses,cache-misses", NULL,
                             error));
    /* Time and memory under the translator are not the program's own. */
    if (measure_is_exact(&comparison->request))
        return add_unless_named(&job->events, "instructions", EVENT_INSTRUCTIONS, error);
    TRY(add_unless_named(&job->events, "task-clock", EVENT_TASK_CLOCK, error));
    TRY(add_unless_named(&job->events, "duration_time", EVENT_ELAPSED_TIME, error));
    return add_unless_named(&job->events, "max-rss", EVENT_PEAK_MEMORY, error);
}

static int add_details(struct job *job, tly_error *error)
{
    struct comparison_options *comparison = &job->settings->comparison;
    comparison->shown_events = job->events.events.count;
    if (!measure_is_exact(&comparison->request))
        return 0;
    bool has_cycles = false;
    ARRAY_EACH (event, &job->events.events)
        has_cycles |= !strcmp(event->name, "cycles");
    if (job->how.exact.simulates)
        return has_cycles ? event_list_parse(&job->events, CAUSE_EVENTS, NULL, error) : 0;
    return event_list_parse(&job->events, REP_EVENT, NULL, error);
}

static void show_progress(size_t rounds, double share)
{
    static uint64_t shown_ns;
    if (clock_now_ns() - shown_ns < 100 * NS_PER_MS)
        return;
    shown_ns = clock_now_ns();
    fprintf(stderr, "\r %zu rounds, %.0f%% of the budget\033[K", rounds, 100 * share);
}

static double given_or(struct given_number number, double otherwise)
{
    return number.is_given ? number.value : otherwise;
}

static void plan_comparison(struct job *job)
{
    struct settings *settings = job->settings;
    struct comparison_options *comparison = &settings->comparison;
    job->comparison.rules = (struct verdict_rules){given_or(settings->margin, 1) / 100,
                                                   given_or(settings->fail_above, INFINITY) / 100,
                                                   !settings->baseline, .limits = settings->limits};
    comparison->request.multiplexing.mode = MULTIPLEX_SLICED;
    comparison->needs_whole_counts = gate_has_limit(&job->comparison.rules) || settings->save;
    comparison->saves = settings->save;
    comparison->warm_ups = (uint64_t)given_or(
        settings->warm_ups, comparison->rounds || !measure_is_exact(&comparison->request));
    comparison->time_ns =
        settings->seconds.is_given ? (uint64_t)(settings->seconds.value * NS_PER_SECOND) + 1 : 0;
    comparison->on_progress = isatty(STDERR_FILENO) ? show_progress : NULL;
}

static int open_outputs(struct job *job, tly_error *error)
{
    struct settings *settings = job->settings;
    bool only_saves = settings->save && job->comparison.candidates.count == 1;
    TRY(outputs_open(&settings->outputs, only_saves, error));
    return settings->save ? output_file_open(&job->saved, settings->save, OUTPUT_WHOLE, error) : 0;
}

/* Runs that were cut short, or that failed the gate, must not become the new standard. */
static int save(struct job *job, bool has_failed, tly_error *error)
{
    if (has_failed || job->comparison.was_interrupted) {
        fprintf(stderr, "tallyho: %s was not saved\n", job->saved.name);
        return 0;
    }
    if (job->how.exact.pinned.pins.mask & PIN_ENVIRONMENT)
        TRY(surroundings_capture(&job->how.surroundings, error));
    if (job->comparison.fixed_date)
        pins_fix_date(&job->how.exact.pinned.pins, job->comparison.fixed_date);
    comparison_write_baseline(job->saved.out, ARRAY_LAST(&job->comparison.candidates), &job->how);
    TRY(output_file_finish(&job->saved, error));
    size_t count = ARRAY_LAST(&job->comparison.candidates)->benchmarks.names.by_number.count;
    fprintf(stderr, "tallyho: saved %zu runs in %s%s\n", job->comparison.rounds, job->saved.name,
            count ? FORMATTED(", with %zu benchmark%s", count, count == 1 ? "" : "s") : "");
    if (job->comparison.fixed_date)
        fprintf(
            stderr,
            "tallyho: it fixes the date (--pin date=%u), so that work that depends on it repeats\n",
            job->comparison.fixed_date);
    return 0;
}

/* Returns the exit status, or an error. */
static int run_and_report(struct job *job, tly_error *error)
{
    struct settings *settings = job->settings;
    int code = comparison_run(&job->comparison, &settings->comparison, error);
    if (settings->comparison.on_progress)
        fputs("\r\033[K", stderr);
    TRY(code);
    *error = (tly_error){0};
    TRY(outputs_write(&settings->outputs, &job->comparison, error));
    bool has_failed = gate_fails(&job->comparison);
    if (!has_failed && !job->comparison.was_interrupted)
        TRY(gate_check(&job->comparison, &settings->comparison, error));
    TRY(settings->save ? save(job, has_failed, error) : 0);
    if (has_failed)
        return EXIT_PAST_LIMIT;
    return job->comparison.was_interrupted ? FAIL(error, EINTR, "interrupted") : 0;
}

static int run(void *context, char **operands, tly_error *error)
{
    AUTO(job_free) struct job job = {context};
    TRY(add_commands(&job, operands, error));
    struct exact_choice *exact = &job.settings->comparison.request.exact;
    if (job.settings->baseline)
        TRY(use_baseline(&job, error));
    else if (exact->is_explicit)
        pin_choice_complete(&exact->pinned, (struct pins){PIN_ALL});
    TRY(choose_events(&job, error));
    TRY(add_details(&job, error));
    plan_comparison(&job);
    TRY(open_outputs(&job, error));
    limits_raise_files();
    TRY(interrupt_catch(error));
    int status = run_and_report(&job, error);
    /* After the report, so that a cleanup that fails loses no results and hides no other error. */
    int code = comparison_clean_up(&job.comparison, status < 0 ? NULL : error);
    return status < 0 ? status : code ?: status;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Tell whether one command is faster than another, or than a saved baseline",
    .usage = "[OPTION]... 'COMMAND A' ['COMMAND B']...",
    .examples =
        "  tallyho compare './old input' './new input'\n"
        "  tallyho compare -L level 1,6,9 --input data 'gzip -{level}'\n"
        "  tallyho compare --simulate './old input' './new input'\n"
        "  tallyho compare --simulate --cpu-level x86-64-v3 --save base.json './program input'\n"
        "  tallyho compare --baseline base.json --fail-above 1 './program input'\n",
    .groups = {{"Running", options, 0},
               {"Commands", commands_options, FIELD(commands)},
               {"Exact counts", exact_options, FIELD(comparison.request.exact)},
               {"Gate", gate_options, 0},
               {"Output", outputs_options, FIELD(outputs)},
               {"Catalog", catalog_options, FIELD(catalog)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
