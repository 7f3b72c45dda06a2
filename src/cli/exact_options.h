/* The options that choose the exact engine. */
#pragma once

#include "cli/command.h"
#include "measure/measure.h"

/* Over a struct exact_choice. */
extern const struct command_option exact_options[];
option_parser option_model; /* --simulate alone */
