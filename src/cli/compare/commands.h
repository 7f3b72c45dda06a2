/* The options of `compare` that say which commands it runs, and what runs around them. */
#pragma once

#include "cli/command.h"
#include "compare/comparison.h"

struct command_settings {
    text_list names, hooks[HOOK_KINDS];
    text_list lists, scans; /* two words for each list, and three for each scan */
    const char *step, *input;
    struct parameters parameters;
};

extern const struct command_option commands_options[];

/* Appends a candidate for each command with each combination of the parameters. They last as long
 * as the settings. */
int commands_add(struct command_settings *settings, char **commands, struct comparison *comparison,
                 tly_error *error);
void commands_free(struct command_settings *settings);
