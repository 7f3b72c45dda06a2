#include "cli/reading.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "os/clock.h"
#include "os/trust.h"
#include "render/caveats.h"

#include <string.h>
#include <sys/stat.h>

enum {
    QUIET_MS = 300,
    UPDATE_MS = 100
};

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

#define FIELD(name) offsetof(struct reading, options.name)

const struct command_option naming_options[] = {
    {"inline", 0, NULL, option_inline, FIELD(inlining), "name inlined functions everywhere"},
    {"no-inline", 0, NULL, option_no_inline, FIELD(inlining), "count them in their callers"},
    {"symfs", 0, "DIR", option_text, FIELD(root), "look for the recorded files under DIR first"},
    {"debuginfod", 0, NULL, option_debuginfod, FIELD(debuginfod),
     "fetch missing files from DEBUGINFOD_URLS"},
    {"no-cache", 0, NULL, option_flag, offsetof(struct reading, refuses_cache),
     "neither read nor write ~/.cache/tallyho/names"},
    {0}};

static void show(void *context, uint64_t done, uint64_t size)
{
    struct progress *progress = context;
    uint64_t now = clock_now_ns();
    if (now < progress->next_time)
        return;
    progress->next_time = now + UPDATE_MS * NS_PER_MS;
    progress->is_shown = true;
    char name[48]; /* a line that wrapped could not be wiped */
    snprintf(name, sizeof name, "%s", basename(progress->path));
    fputs("\rReading ", stderr);
    text_write_printable(stderr, name);
    if (size)
        fprintf(stderr, ": %.0f%%\033[K", 100.0 * done / size);
    else
        fprintf(stderr, ": %s MB\033[K", text_grouped(done / 1000000).text);
}

void progress_start(struct progress *progress, const char *path, struct profile_options *options)
{
    progress->path = path;
    progress->next_time = progress->next_time ?: clock_now_ns() + QUIET_MS * NS_PER_MS;
    options->progress = isatty(STDERR_FILENO) ? show : NULL;
    options->progress_context = progress;
}

void progress_end(struct progress *progress)
{
    if (EXCHANGE(progress->is_shown, false))
        fputs("\r\033[K", stderr);
}

int check_output_is_not(const char *output, const char *recording, tly_error *error)
{
    struct stat written, read;
    if (output && !stat(output, &written) && S_ISREG(written.st_mode) &&
        !(strcmp(recording, "-") ? stat(recording, &read) : fstat(STDIN_FILENO, &read)) &&
        is_same_file(&written, &read))
        return FAIL(error, EINVAL, "-o %s would overwrite the recording", output);
    return 0;
}

static void print_caveat(void *context, const char *sentence)
{
    fputs("tallyho: ", context);
    caveat_print(context, sentence);
}

void print_caveats(const struct profile *profile)
{
    caveats_visit(profile, NULL, print_caveat, stderr);
    ARRAY_EACH (event, &profile->events)
        caveats_visit(NULL, event, print_caveat, stderr);
}
