/* The file systems of recorded processes that have their own, as in a container. Each is held until
 * the last record of its last process has been handled, which may be after that process ended. */
#pragma once

#include "base/map.h"
#include "base/text.h"

#include <sys/types.h>

/* A zeroed one is empty. */
struct roots {
    struct map by_process; /* to a struct root */
};

/* These return false if memory ran out. Look again whenever a process starts a program. */
bool roots_look(struct roots *roots, pid_t pid);
bool roots_fork(struct roots *roots, pid_t parent, pid_t child);
void roots_forget(struct roots *roots, pid_t pid);

/* Whether the process's paths may not be ours. */
bool roots_is_foreign(const struct roots *roots, pid_t pid);
/* What to put before its paths. It holds until the process is forgotten. */
struct short_text roots_prefix(const struct roots *roots, pid_t pid);
void roots_free(struct roots *roots);
