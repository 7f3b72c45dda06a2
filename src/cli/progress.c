#include "cli/progress.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <string.h>

enum {
    QUIET_MS = 300,
    UPDATE_MS = 100
};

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
