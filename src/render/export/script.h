/* Every sample of a recording, in the layout of `perf script`. */
#pragma once

#include "profile/load.h"

#include <stdio.h>

/* In the order of SCRIPT_FIELD_NAMES. */
enum script_field {
    SCRIPT_COMM = 1 << 0,
    SCRIPT_PID = 1 << 1,
    SCRIPT_TID = 1 << 2,
    SCRIPT_CPU = 1 << 3,
    SCRIPT_TIME = 1 << 4,
    SCRIPT_PERIOD = 1 << 5,
    SCRIPT_EVENT = 1 << 6,
    SCRIPT_TRACE = 1 << 7,
    SCRIPT_ADDR = 1 << 8,
    SCRIPT_DATA_SRC = 1 << 9,
    SCRIPT_WEIGHT = 1 << 10,
    SCRIPT_IP = 1 << 11,
    SCRIPT_SYM = 1 << 12,
    SCRIPT_SYMOFF = 1 << 13,
    SCRIPT_DSO = 1 << 14,
};

#define SCRIPT_FIELD_NAMES                                                                         \
    "comm|pid|tid|cpu|time|period|event|trace|addr|data_src|weight|ip|sym|symoff|dso"

/* Changes to the fields that perf shows for each kind of event. */
struct script_fields {
    unsigned added, removed;
};

/* `profile` gets the events, their statistics and the notes, but no stacks. Unless the options say
 * otherwise, inlined functions are named where perf names them: in stacks that were copied. */
int render_script(FILE *out, const char *path, struct script_fields fields, struct profile *profile,
                  const struct profile_options *options, tly_error *error);
