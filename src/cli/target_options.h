/* TARGET, as stat, record and top take it. */
#pragma once

#include "cli/command.h"
#include "target/target.h"

#define TARGET_USAGE                                                                               \
    "[OPTION]... {-- COMMAND [ARG]... | -p PIDS | -t TIDS | -a | -C CPUS | -G CGROUPS}"

/* -p, -t, -a, -C and -G, over a struct target_spec. */
extern const struct command_option target_options[];
/* Only -p and -t. */
extern const struct command_option task_options[];

/* Takes the operands as the command, and checks that there is a target. */
int target_options_finish(struct target_spec *spec, char **operands, tly_error *error);
