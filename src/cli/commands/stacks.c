#include "render/report/stacks.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/process.h"
#include "cli/reading.h"
#include "cli/target_options.h"
#include "os/file/output_file.h"
#include "profile/labels.h"
#include "profile/short_names.h"
#include "record/waits/snapshot.h"

struct settings {
    struct target_spec target;
    struct reading_settings reading;
    const char *output;
    bool lists_all, is_json, has_full_names;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct command_option options[] = {
    {"all", 0, NULL, option_flag, FIELD(lists_all), "list every thread of a large group"},
    {"full-names", 0, NULL, option_flag, FIELD(has_full_names), "show template arguments in full"},
    {"json", 0, NULL, option_flag, FIELD(is_json), "write JSON"},
    {"output", 'o', "FILE", option_text, FIELD(output), "write to FILE instead of standard output"},
    {0},
};

DEFINE_GUARD(guard_snapshot, struct snapshot *, snapshot_close)

static int fill_profile(struct profile *profile, struct snapshot *snapshot,
                        const struct reading_settings *reading, tly_error *error)
{
    struct profile_options naming = reading->options;
    naming.uses_cache = !reading->refuses_cache;
    naming.lines = true;
    naming.skips_runtime_source = naming.inlining != INLINE_ALWAYS;
    naming.find_opened = snapshot_object;
    naming.find_opened_context = snapshot;
    AUTO(guard_feed) struct profile_feed *feed = NULL;
    TRY(profile_feed_open(&feed, profile, &naming, error));
    const struct recorded_event event = snapshot_event();
    TRY(profile_feed_events(feed, &event, 1, error));
    TRY(snapshot_take(snapshot, &(struct record_sink){profile_feed_record, .context = feed},
                      error));
    ARRAY_EACH (note, &snapshot_notes(snapshot)->by_number)
        if (profile_add_note(profile, "%s", (const char *)note->bytes) < 0)
            return FAIL_MEMORY(error);
    /* A report's note on cut stacks would name the event, which the user never asked for. */
    uint64_t cut = EXCHANGE(profile_feed_event(feed, 0)->stats.cut, 0);
    if (cut &&
        profile_add_note(profile, "Stacks that end in [cut] and lack their outer callers: %s.",
                         text_grouped(cut).text) < 0)
        return FAIL_MEMORY(error);
    return profile_label(profile, NULL) < 0 ? FAIL_MEMORY(error) : 0;
}

static int show_stacks(const struct settings *settings, tly_error *error)
{
    process_prepare_to_sample();
    AUTO(output_file_close) struct output_file file = {0};
    TRY(output_file_open(&file, settings->output ?: "-", OUTPUT_RESULTS, error));
    AUTO(target_close) struct target target;
    TRY(target_open(&target, &settings->target, error));
    AUTO(guard_snapshot) struct snapshot *snapshot = NULL;
    TRY(snapshot_open(&snapshot, &target, error));
    AUTO(profile_free) struct profile profile = {0};
    TRY(fill_profile(&profile, snapshot, &settings->reading, error));
    if (!settings->is_json && !settings->has_full_names)
        short_names_use(&profile);
    const struct stacks_report report = {file.out, &profile, settings->lists_all};
    if ((settings->is_json ? stacks_as_json : stacks_as_text)(&report) < 0)
        return FAIL_MEMORY(error);
    TRY(output_file_finish(&file, error));
    if (!settings->is_json)
        print_notes(&profile);
    return 0;
}

static int run(void *context, char **operands, tly_error *error)
{
    struct settings *settings = context;
    int code;
    if (operands[0] || !settings->target.ids.count) {
        code = FAIL(error, EINVAL, "stacks needs a running process, and takes no command");
        error_hint(error, "write 'tallyho stacks -p PID'");
    } else {
        code = show_stacks(settings, error);
    }
    array_free(&settings->target.ids);
    return code;
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = "Print every thread's stack now, and what it is waiting for",
    .usage = "-p PIDS | -t TIDS",
    .examples = "  tallyho stacks -p $(pidof server)\n"
                "  tallyho stacks -p $(pidof server) --json\n",
    .groups = {{"Target", task_options, FIELD(target)},
               {"Output", options},
               {"Names", naming_options, FIELD(reading)}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
