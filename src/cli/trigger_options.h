/* The options that say when and where to count. */
#pragma once

#include "cli/command.h"
#include "trigger/trigger.h"

/* Over a struct trigger_options. */
extern const struct command_option trigger_options[];
