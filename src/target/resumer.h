/* A small process that outlives this one, and then sends SIGCONT to those that a gate may have
 * stopped. Without it, SIGKILL to a recorder could leave its target stopped for good. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct guardian;

int guardian_start(struct guardian **guardian, tly_error *error);
/* These take NULL too. */
void guardian_watch(struct guardian *guardian, pid_t pid, bool is_watched);
/* Continues the processes that are still watched, and ends the guardian. */
void guardian_stop(struct guardian *guardian);
