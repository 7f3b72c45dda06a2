/* What the commands that read a recording share. */
#pragma once

#include "cli/command.h"
#include "profile/load.h"

struct reading_settings {
    struct profile_options options;
    bool refuses_cache;
};

/* Their offsets are into a struct reading_settings. */
extern const struct command_option naming_options[];

/* Fails if writing `output`, which may be NULL, would destroy the recording. */
int check_output_is_not(const char *output, const char *recording, tly_error *error);
/* Tells standard error what the output has no place for. */
void print_notes(const struct profile *profile);
