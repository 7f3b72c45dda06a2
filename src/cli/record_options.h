/* How to sample, as record and top take it. */
#pragma once

#include "cli/command.h"
#include "record/recorder.h"

/* Over a struct record_options. */
extern const struct command_option sampling_options[];
/* Over the same: what else to keep with the samples, which only a recording can show. */
extern const struct command_option detail_options[];
