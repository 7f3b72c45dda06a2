/* One run of `top`: the recorder feeds a profile, whose samples move to the screen at intervals. */
#pragma once

#include "record/recorder.h"

/* Runs until the target ends or the user quits, and then leaves the whole run's table on the
 * terminal. A command that is still running is sent SIGTERM. */
int live_run(struct target_spec *spec, const struct record_options *options, uint64_t interval_ns,
             tly_error *error);
