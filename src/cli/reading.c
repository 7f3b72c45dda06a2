#include "cli/reading.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "os/clock.h"
#include "os/file/trust.h"
#include "profile/notes.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int option_inline(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    *(enum profile_inlining *)field = INLINE_ALWAYS;
    return 0;
}

static int option_no_inline(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    *(enum profile_inlining *)field = INLINE_NEVER;
    return 0;
}

static int option_debuginfod(void *field, const char *argument, tly_error *error)
{
    TRY(object_check_debuginfod(error));
    return option_flag(field, argument, error);
}

#define FIELD(name) offsetof(struct reading_settings, options.name)

const struct command_option naming_options[] = {
    {"inline", 0, NULL, option_inline, FIELD(inlining), "name inlined functions everywhere"},
    {"no-inline", 0, NULL, option_no_inline, FIELD(inlining),
     "count inlined functions in their callers"},
    {"symfs", 0, "DIR", option_text, FIELD(root), "look for the recorded files under DIR first"},
    {"debuginfod", 0, NULL, option_debuginfod, FIELD(debuginfod),
     "fetch missing files from DEBUGINFOD_URLS"},
    {"no-cache", 0, NULL, option_flag, offsetof(struct reading_settings, refuses_cache),
     "neither read nor write ~/.cache/tallyho/names"},
    {0}};

enum {
    QUIET_MS = 300,
    UPDATE_MS = 100
};

static void show_progress(void *context, uint64_t done, uint64_t size)
{
    struct reading_settings *reading = context;
    uint64_t now = clock_now_ns();
    if (now < reading->next_progress_ns)
        return;
    reading->next_progress_ns = now + UPDATE_MS * NS_PER_MS;
    reading->shows_progress = true;
    /* The name is cut, because a line that wrapped could not be erased. */
    fputs("\rReading ", stderr);
    text_print(stderr, "%.47s", basename(reading->path));
    if (size)
        fprintf(stderr, ": %.0f%%\033[K", 100.0 * done / size);
    else
        fprintf(stderr, ": %s MB\033[K", text_grouped(done / 1000000).text);
}

int reading_begin(struct reading_settings *reading, const char *recording, const char *output,
                  tly_error *error)
{
    struct stat written, read;
    if (output && !stat(output, &written) && S_ISREG(written.st_mode) &&
        !(strcmp(recording, "-") ? stat(recording, &read) : fstat(STDIN_FILENO, &read)) &&
        is_same_file(&written, &read))
        return FAIL(error, EINVAL, "-o %s would overwrite the recording", output);
    reading->path = recording;
    reading->next_progress_ns = reading->next_progress_ns ?: clock_now_ns() + QUIET_MS * NS_PER_MS;
    reading->options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    reading->options.progress_context = reading;
    reading->options.uses_cache = !reading->refuses_cache;
    return 0;
}

void reading_end(struct reading_settings *reading)
{
    if (EXCHANGE(reading->shows_progress, false))
        fputs("\r\033[K", stderr);
}

static void print_note(void *context, const char *sentence)
{
    text_print(context, "tallyho: %s\n", sentence);
}

void print_notes(const struct profile *profile)
{
    notes_visit(profile, NULL, print_note, stderr);
    ARRAY_EACH (event, &profile->events)
        notes_visit(NULL, event, print_note, stderr);
}
