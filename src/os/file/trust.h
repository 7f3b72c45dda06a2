/* Decides whose files can be trusted; see docs/security.md. */
#pragma once

#include "base/text.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* True for root and for this user. */
bool trust_user(uid_t user);

/* The folder that the variable names, or NULL if it is unset or, as under sudo, another user's. */
const char *trust_folder_in(const char *variable);

bool is_same_file(const struct stat *a, const struct stat *b);

/* A path to what the descriptor has open, whatever has become of its name. */
struct short_text descriptor_path(int fd);
/* Opens it anew. Returns a descriptor, or -errno. */
int descriptor_reopen(int held, int flags);

/* Opens for reading a path that someone else chose, so never a device or a pipe: those give
 * -ENOEXEC. `flags` may be O_NOFOLLOW. Returns a descriptor, or -errno. */
int regular_file_open(const char *path, int flags, struct stat *status);
/* The same below a root, which may be "". If that is a process's root, as /proc gives it, then
 * links and ".." lead where they do for the process, and never out of its container. */
int regular_file_open_in(const char *root, const char *path, int flags, struct stat *status);
