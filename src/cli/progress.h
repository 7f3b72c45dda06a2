/* How far a recording has been read, on a terminal. */
#pragma once

#include "profile/load.h"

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
