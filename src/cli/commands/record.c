#include "base/scope.h"
#include "cli/exact_options.h"
#include "cli/record_settings.h"
#include "cli/trigger_options.h"
#include "os/process/launcher.h"
#include "record/exact.h"
#include "record/file.h"
#include "record/triggered.h"
#include "render/report/record_summary.h"
#include "target/interrupt.h"

#include <string.h>

struct settings {
    struct record_settings common;
    struct exact_choice exact;
    const char *path;
    bool compresses, is_quiet;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"event", 'e', "EVENTS", option_texts, FIELD(common.event_texts),
     "what to sample; see 'tallyho list'"},
    {"output", 'o', "FILE", option_text, FIELD(path),
     "write there (" DEFAULT_RECORDING "); - streams; %r is the rank"},
    {"compress", 'z', NULL, option_flag, FIELD(compresses), "compress with zstd"},
    {"quiet", 'q', NULL, option_flag, FIELD(is_quiet), "leave out the closing summary"},
    {0},
};

DEFINE_GUARD(guard_recorder, struct recorder *, recorder_close)

static int record(const struct settings *settings, struct target *target, struct record_file *file,
                  tly_error *error)
{
    AUTO(guard_recorder) struct recorder *recorder = NULL;
    TRY(recorder_open(&recorder, &settings->common.options, target, error));
    size_t count;
    const struct recorded_event *events = recorder_events(recorder, &count);
    struct record_sink sink;
    TRY(record_file_begin(file, events, count, settings->compresses, &sink, error));
    TRY(recorder_start(recorder, &sink, error));
    TRY(output_file_publish(&file->destination, error));
    TRY(recorder_run(recorder, 0, NULL, error));
    TRY(recorder_finish(recorder, error));
    TRY(perfdata_writer_finish(file->writer, error));
    if (!settings->is_quiet)
        record_summary_write(stderr, recorder_stats(recorder), events, file->destination.name,
                             perfdata_written_size(file->writer));
    return 0;
}

DEFINE_GUARD(guard_triggers, struct triggers *, triggers_close)

static int open_engine(struct exact_engine **engine, struct settings *settings, tly_error *error)
{
    TRY(exact_record_check(&settings->common.options, &settings->common.target, error));
    const struct exact_options wanted = {.pins_layout = true,
                                         .pins_random = settings->exact.pins_random,
                                         .keeps_profile = true,
                                         .sample_period = settings->common.options.period,
                                         .cpu_level = settings->exact.cpu_level};
    return exact_open(engine, &wanted, &settings->common.target, error);
}

static int record_exactly(const struct settings *settings, struct exact_engine *engine,
                          struct target *target, struct record_file *file, tly_error *error)
{
    struct record_sink sink;
    TRY(record_file_begin(file, exact_recorded_events(), EXACT_RECORDED_EVENTS,
                          settings->compresses, &sink, error));
    AUTO(guard_triggers) struct triggers *triggers = NULL;
    TRY(triggers_open_on_engine(&triggers, &settings->common.options.triggers, target, engine,
                                error));
    TRY(target_start(target, error));
    TRY(triggers_start(triggers, error));
    TRY(target_wait(target, 0, NULL, 0, error));
    target_await_background(target, exact_is_in_use, engine);
    TRY(target_finish(target, error));
    if (target->interruption && exact_check_counts(engine, NULL) == -ENOEXEC)
        return FAIL(error, EINTR, "interrupted before the command started");
    const char *note;
    TRY(triggers_finish(triggers, &note, error));
    const char *notes[4] = {0}, **next = notes;
    if (note)
        *next++ = note;
    if (target->has_background)
        *next++ = NOTE_BACKGROUND;
    for (const char **each = notes; each < next; each++)
        fprintf(stderr, "tallyho: %s\n", *each);
    if (triggers)
        *next = "only what the triggers chose was recorded";
    uint64_t instructions;
    TRY(exact_record(engine, settings->common.options.period, notes, &sink, &instructions, error));
    TRY(perfdata_writer_finish(file->writer, error));
    TRY(output_file_publish(&file->destination, error));
    if (!settings->is_quiet)
        record_summary_write_exact(stderr, instructions, settings->common.options.period,
                                   file->destination.name, perfdata_written_size(file->writer));
    return 0;
}

/* Our failure is not the command's, which runs on to its end. */
static int wait_after_failure(struct target *target, int code)
{
    if (target->launch.exec_failure)
        return target_exit_status(target);
    if (target->started_ns && target->launch.pid)
        target_wait(target, 0, NULL, 0, NULL);
    return code;
}

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    AUTO(guard_record_settings) struct record_settings *common = &settings->common;
    TRY(record_settings_finish(common, operands, error));
    common->options.carries_names = true;
    AUTO_FREE char *path = NULL;
    TRY(launcher_output_path(settings->path ?: DEFAULT_RECORDING, &path, error));
    settings->path = path;

    AUTO(record_file_close) struct record_file file;
    TRY(record_file_open(&file, settings->path, error));
    if (!strcmp(settings->path, "-")) /* the command's output would land amid the records */
        dup2(STDERR_FILENO, STDOUT_FILENO);
    TRY(interrupt_catch(error));
    AUTO(guard_engine) struct exact_engine *engine = NULL;
    if (settings->exact.is_explicit)
        TRY(open_engine(&engine, settings, error));
    AUTO(target_close) struct target target;
    TRY(target_open(&target, &common->target, error));
    int code = engine ? record_exactly(settings, engine, &target, &file, error)
                      : record(settings, &target, &file, error);
    if (code < 0)
        return wait_after_failure(&target, code);
    error->code = 0;
    return target_exit_status(&target);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a command, a process, CPUs or a cgroup, with whole stacks",
    .usage = "[OPTION]... {-- COMMAND [ARG]... | -p PIDS | -t TIDS | -a | -C CPUS | -G CGROUP}",
    .examples = "  tallyho record -- xz -k data\n"
                "  tallyho record -p $(pidof server) -- sleep 10\n"
                "  tallyho record -e page-faults -c 1 --block -- ./program\n",
    .groups = {{"Recording", options, 0},
               {"Sampling", sampling_options, FIELD(common.options)},
               {"Details", detail_options, FIELD(common.options)},
               {"Exact", exact_options, FIELD(exact)},
               {"Triggers", trigger_options, FIELD(common.options.triggers)},
               {"Target", target_options, FIELD(common.target)},
               {"Catalog", catalog_options, FIELD(common.catalog)}},
    .settings_size = sizeof(struct settings),
    .runs_command = true,
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
