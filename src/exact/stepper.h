/* Counting a command's instructions by single-stepping it with ptrace. It is some 50,000 times
 * slower than the command, but needs no translator, and so also checks the translator. */
#pragma once

#include "target/launch.h"

/* Runs the command and all that it starts to their end. This process must have no other children.
 * `exit_status` is also set if the command could not start. */
int stepper_run(char *const *argv, const struct launch_options *options, uint64_t *instructions,
                int *exit_status, tly_error *error);
