/* A command is a table of options and a function. The table drives parsing, help and completion. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define DEFAULT_RECORDING "perf.data"

/* Stores an option's argument, which is NULL for a flag, in its field of the settings. */
typedef int option_parser(void *field, const char *argument, tly_error *error);

typedef ARRAY(const char *) text_list;

option_parser option_flag;    /* bool */
option_parser option_text;    /* const char * */
option_parser option_texts;   /* text_list, one item for each use; the command frees it */
option_parser option_count;   /* uint64_t, above 0 */
option_parser option_number;  /* double, not below 0 */
option_parser option_percent; /* the same, with or without "%" */
option_parser option_ignored; /* for a flag of perf's that asks for what is done anyway */

/* For parsers: the place of `argument` among choices such as "text|json", or an error. */
int option_choice(const char *choices, const char *argument, tly_error *error);
/* Whether a list with commas has one of the choices. */
bool option_list_has(const char *list, const char *choices);

struct command_option {
    const char *name; /* without the dashes; NULL ends a table */
    char letter;      /* or 0 */
    /* NULL for a flag. FILE, DIR, EVENTS and choices such as "text|json" are also completed.
     * One in square brackets may be left out, and "[=NAME]" is never the next word.
     * "VAR VALUES" is two words, and the parser is called for each. */
    const char *argument;
    option_parser *parse;
    size_t offset;
    const char *help; /* NULL for another spelling, which help and completion leave out */
};

static inline bool option_is_attached(const struct command_option *option)
{
    return option->argument && option->argument[0] == '[' && option->argument[1] == '=';
}

/* Whether the word is the option's -x, --name or --name=VALUE. */
bool option_is_spelt(const struct command_option *option, const char *word);

/* A table, and where in the settings the struct lies that its offsets refer to. */
struct option_group {
    const char *title;
    const struct command_option *options;
    size_t offset;
};

enum {
    EXIT_ERROR = 2,         /* of the commands that don't run one of the user's */
    EXIT_OWN_FAILURE = 125, /* of those that do */
};

struct command {
    const char *name;
    const char *summary; /* NULL hides the command */
    const char *usage;   /* what follows "tallyho NAME" */
    const char *examples;
    struct option_group groups[12];
    size_t settings_size; /* settings start zeroed */
    bool runs_command;    /* so options end at the first operand */
    int failure_status;
    /* Returns the exit status, or a negative error that main reports. `operands` ends with NULL. */
    int (*run)(void *settings, char **operands, tly_error *error);
};

/* Those of src/cli/commands, ending with NULL. */
extern const struct command *const all_commands[];
const struct command *command_named(const char *name);

/* Returns the index of the first operand, 0 if help was asked for, or a negative error. */
int command_parse(const struct command *command, void *settings, int argc, char **argv,
                  tly_error *error);
void command_print_help(const struct command *command);

/* All of main(). */
int command_main(int argc, char **argv);
