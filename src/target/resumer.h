/* The resumer is a small process that outlives this one, and then sends SIGCONT to any process that
 * our events may have stopped. Without it, killing Tallyho could leave the target stopped
 * forever. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct resumer;

int resumer_start(struct resumer **resumer, tly_error *error);
/* These take NULL too. */
void resumer_track(struct resumer *resumer, pid_t pid, bool is_tracked);
/* Continues the processes that are still tracked, and ends the resumer. */
void resumer_stop(struct resumer *resumer);
