/* Resolves a path one component at a time, and refuses symbolic links that another user could have
 * planted; see docs/security.md. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Where a path leads, held so that nobody can redirect it afterwards. */
struct safe_path {
    int folder;
    char name[NAME_MAX + 1];
    int file;           /* an O_PATH descriptor of what is there, or -1 */
    struct stat status; /* of that; zeroed if there is none */
    bool is_descriptor; /* it was reached as /dev/fd/N is, so `name` is not its own */
};

/* Refuses another user's link that points outside that user's files, and another user's named pipe.
 * The error's message omits the path. Call safe_path_close even if this fails. */
int safe_path_resolve(struct safe_path *resolved, const char *path, tly_error *error);
/* Opens what was found, and nothing that has taken its name since. Gives -errno on failure. */
int safe_path_open(const struct safe_path *resolved, int flags);
void safe_path_close(struct safe_path *resolved);
