/* What `report` and `script` share: where names come from, and progress on a terminal. */
#pragma once

#include "cli/command.h"
#include "profile/load.h"

#define DEFAULT_RECORDING "perf.data"

struct reading {
    struct profile_options options;
    bool refuses_cache;
};

/* Their offsets are into a struct reading. */
extern const struct command_option naming_options[];

struct progress {
    const char *path;
    uint64_t next_time;
    bool is_shown;
};

/* Makes the options show how far `path` has been read, if standard error is a terminal and the
 * reading is slow. */
void progress_start(struct progress *progress, const char *path, struct profile_options *options);
/* Wipes its line. Suits AUTO. */
void progress_end(struct progress *progress);

/* Fails if writing `output`, which may be NULL, would destroy the recording. */
int check_output_is_not(const char *output, const char *recording, tly_error *error);
/* Tells standard error what the output has no place for. */
void print_caveats(const struct profile *profile);
