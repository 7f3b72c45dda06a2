#include "base/scope.h"
#include "cli/exact_options.h"
#include "cli/process.h"
#include "cli/record_settings.h"
#include "cli/trigger_options.h"
#include "os/process/launcher.h"
#include "record/exact.h"
#include "record/file.h"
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
    {"output", 'o', "FILE", option_text, FIELD(path),
     "write to FILE (default " DEFAULT_RECORDING "); - is stdout; %r is the MPI rank"},
    {"compress", 'z', NULL, option_flag, FIELD(compresses), "compress with zstd"},
    {"quiet", 'q', NULL, option_flag, FIELD(is_quiet), "leave out the closing summary"},
    {0},
};

DEFINE_GUARD(guard_recorder, struct recorder *, recorder_close)
DEFINE_GUARD(guard_exact_recorder, struct exact_recorder *, exact_recorder_close)

static int finish(const struct settings *settings, struct record_file *file,
                  const struct record_stats *stats, tly_error *error)
{
    TRY(perfdata_writer_finish(file->writer, error));
    TRY(output_file_publish(&file->destination, error));
    if (!settings->is_quiet)
        record_summary_write(stderr, stats, file->destination.name,
                             perfdata_written_size(file->writer));
    return 0;
}

static int record(const struct settings *settings, struct target *target, struct record_file *file,
                  tly_error *error)
{
    process_prepare_to_sample();
    AUTO(guard_recorder) struct recorder *recorder = NULL;
    TRY(recorder_open(&recorder, &settings->common.options, target, error));
    struct record_sink sink;
    TRY(record_file_begin(file, recorder_stats(recorder), settings->compresses, &sink, error));
    TRY(recorder_start(recorder, &sink, error));
    process_raise_priority();
    TRY(output_file_publish(&file->destination, error));
    TRY(recorder_run(recorder, 0, NULL, error));
    TRY(recorder_finish(recorder, error));
    return finish(settings, file, recorder_stats(recorder), error);
}

static int record_exactly(const struct settings *settings, struct exact_recorder *recorder,
                          struct target *target, struct record_file *file, tly_error *error)
{
    struct record_sink sink;
    TRY(record_file_begin(file, exact_recorder_stats(recorder), settings->compresses, &sink,
                          error));
    TRY(exact_recorder_run(recorder, target, &sink, error));
    return finish(settings, file, exact_recorder_stats(recorder), error);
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

    AUTO(record_file_close) struct record_file file;
    TRY(record_file_open(&file, path, error));
    if (!strcmp(path, "-")) /* the command's output would land amid the records */
        dup2(STDERR_FILENO, STDOUT_FILENO);
    TRY(interrupt_catch(error));
    AUTO(guard_exact_recorder) struct exact_recorder *exact = NULL;
    const struct named_model *model = exact_model_of(&settings->exact);
    const struct long_text label = model ? model_told_apart(model) : (struct long_text){0};
    common->options.model = model ? label.text : NULL;
    const struct exact_options engine = {.pins_random = settings->exact.pins_random,
                                         .pins = settings->exact.pinned.pins,
                                         .model = model ? &model->parameters : NULL,
                                         .cpu_level = settings->exact.cpu_level};
    if (settings->exact.is_explicit)
        TRY(exact_recorder_open(&exact, &common->options, engine, &common->target, error));
    AUTO(target_close) struct target target;
    TRY(target_open(&target, &common->target, error));
    int code = exact ? record_exactly(settings, exact, &target, &file, error)
                     : record(settings, &target, &file, error);
    if (code < 0)
        return wait_after_failure(&target, code);
    error->code = 0;
    return target_exit_status(&target);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a command, a process, CPUs or a cgroup, with whole stacks",
    .usage = TARGET_USAGE,
    .examples = "  tallyho record -- xz -k data\n"
                "  tallyho record -p $(pidof server) -- sleep 10\n"
                "  tallyho record -e page-faults -c 1 --block -- ./program\n"
                "  tallyho record --exact -- ./program     # exact costs and calls\n"
                "  tallyho record --simulate -- ./program  # cycles and misses, with no PMU\n",
    .groups = {{"Recording", options, 0},
               {"Sampling", sampling_options, FIELD(common)},
               {"Details", detail_options, FIELD(common)},
               {"Exact counts", exact_options, FIELD(exact)},
               {"Triggers", trigger_options, FIELD(common.options.triggers)},
               {"Target", target_options, FIELD(common.target)},
               {"Catalog", catalog_options, FIELD(common.catalog)}},
    .settings_size = sizeof(struct settings),
    .runs_command = true,
    .failure_status = EXIT_OWN_FAILURE,
    .run = run,
};
