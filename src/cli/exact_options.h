/* The options that choose the exact engine. */
#pragma once

#include "cli/command.h"
#include "measure/measure.h"

/* Over a struct exact_choice. */
extern const struct command_option exact_options[], virtual_pmu_options[];
option_parser option_model; /* --simulate alone */

/* Says on standard error where the counts came from that the command's own programs read, if any.
 */
void exact_tell_pmu_use(const struct exact_choice *choice, uint32_t used_sources);
