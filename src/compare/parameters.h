/* Parameters turn one command into several: "{NAME}" stands for each of a list of values. */
#pragma once

#include "base/intern.h"

enum {
    MOST_COMMANDS = 500
};

struct parameter {
    const char *name;
    ARRAY(const char *) values;
};

struct parameter_value {
    const char *name, *value;
};

typedef ARRAY(struct parameter_value) parameter_values;

/* A zeroed one is empty. */
struct parameters {
    ARRAY(struct parameter) all;
    struct intern strings;
};

/* Commas separate the values, and a backslash escapes a comma or a backslash. */
int parameters_add_list(struct parameters *parameters, const char *name, const char *list,
                        tly_error *error);
/* `step` may be NULL, for 1. */
int parameters_add_scan(struct parameters *parameters, const char *name, const char *first,
                        const char *last, const char *step, tly_error *error);
/* Past MOST_COMMANDS, it gives some number that is larger. */
size_t parameters_count_combinations(const struct parameters *parameters);
/* Appends each parameter's value in that combination. The first parameter changes fastest. */
bool parameters_combine(const struct parameters *parameters, size_t combination,
                        parameter_values *values);
void parameters_free(struct parameters *parameters);

bool parameter_is_used(const char *name, const char *text);
/* Replaces `*text`, unless it is NULL, with a copy in `strings` that has the values filled in. In a
 * command, a value acts as a shell variable would: outside quotes it is split at spaces, and it is
 * never taken for syntax. */
int parameters_fill(const parameter_values *values, const char **text, bool is_command,
                    struct intern *strings, tly_error *error);
