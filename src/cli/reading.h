/* What the commands that read a recording share. */
#pragma once

#include "cli/command.h"
#include "profile/load.h"

struct reading_settings {
    struct profile_options options;
    bool refuses_cache;
    const char *path; /* that is being read */
    uint64_t next_progress_ns;
    bool shows_progress;
};

/* Their offsets are into a struct reading_settings. */
extern const struct command_option naming_options[];

/* Completes the options for reading one recording. If that is slow, a terminal shows its progress.
 * Fails if writing `output`, which may be NULL, would destroy the recording. */
int reading_begin(struct reading_settings *reading, const char *recording, const char *output,
                  tly_error *error);
/* Erases the line that shows the progress. */
void reading_end(struct reading_settings *reading);
/* Prints the profile's notes on standard error, for output that has no room for them. */
void print_notes(const struct profile *profile);
