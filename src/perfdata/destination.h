/* Where a recording goes. A file is private to its owner, and is written under another name until
 * the recording has really begun, so a false start leaves the earlier one alone. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct destination {
    int fd;
    bool is_stream; /* standard output, a pipe or a device */
    char *path, *temporary_path;
};

/* "-" is standard output. Whatever it returns, call destination_close. */
int destination_open(struct destination *destination, const char *path, tly_error *error);
/* Gives the file its name. An earlier recording becomes NAME.old. */
int destination_commit(struct destination *destination, tly_error *error);
/* Removes a file that was never committed. */
void destination_close(struct destination *destination);
