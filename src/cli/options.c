#include "base/scope.h"
#include "base/text.h"
#include "cli/command.h"

#include <getopt.h>
#include <string.h>

int option_flag(void *field, const char *argument, tly_error *error)
{
    (void)argument, (void)error;
    *(bool *)field = true;
    return 0;
}

int option_text(void *field, const char *argument, tly_error *error)
{
    (void)error;
    *(const char **)field = argument;
    return 0;
}

int option_texts(void *field, const char *argument, tly_error *error)
{
    return ARRAY_PUSH((text_list *)field, argument) ? 0 : FAIL_MEMORY(error);
}

int option_count(void *field, const char *argument, tly_error *error)
{
    if (!text_to_u64(argument, field) || !*(uint64_t *)field)
        return FAIL(error, EINVAL, "'%s' is not a whole number above 0", argument);
    return 0;
}

int option_number(void *field, const char *argument, tly_error *error)
{
    if (!text_to_double(argument, field) || *(double *)field < 0)
        return FAIL(error, EINVAL, "'%s' is not a number of 0 or more, such as 2.5", argument);
    return 0;
}

int option_choice(const char *choices, const char *argument, tly_error *error)
{
    int place = 0;
    for (const char *choice = choices; *choice; place++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(argument) && !strncasecmp(choice, argument, length))
            return place;
        choice += length + (choice[length] == '|');
    }
    return FAIL(error, EINVAL, "'%s' is not one of %s", argument, choices);
}

enum {
    MOST_OPTIONS = 96,
    FIRST_WITHOUT_LETTER = 256
};

/* A command's options as getopt_long wants them. */
struct getopt_tables {
    char letters[2 * MOST_OPTIONS + 4];
    struct option longs[MOST_OPTIONS + 2];
    struct {
        const struct command_option *option;
        size_t offset;
    } fields[MOST_OPTIONS];
    int count;
};

static void build_tables(const struct command *command, struct getopt_tables *tables)
{
    char *letters = stpcpy(tables->letters, command->runs_command ? "+:h" : ":h");
    for (const struct option_group *group = command->groups; group->options; group++) {
        for (const struct command_option *option = group->options; option->name; option++) {
            int i = tables->count++;
            tables->fields[i].option = option;
            tables->fields[i].offset = group->offset + option->offset;
            tables->longs[i] = (struct option){option->name, option->argument != NULL, NULL,
                                               option->letter ?: FIRST_WITHOUT_LETTER + i};
            if (option->letter)
                *letters++ = option->letter;
            if (option->letter && option->argument)
                *letters++ = ':';
        }
    }
    tables->longs[tables->count] = (struct option){"help", no_argument, NULL, 'h'};
}

static int fail_option(const struct command *command, const struct getopt_tables *tables, int key,
                       const char *typed, tly_error *error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    if (optopt && optopt < FIRST_WITHOUT_LETTER && !text_starts_with(typed, "--"))
        typed = letter;
    int code = key == ':' ? FAIL(error, EINVAL, "%s needs an argument", typed)
                          : FAIL(error, EINVAL, "%s has no option %s", command->name, typed);
    error_hint(error, "'tallyho %s --help' lists the options", command->name);
    for (int i = 0; i < tables->count && key != ':' && typed != letter; i++)
        if (text_distance(tables->longs[i].name, typed + strspn(typed, "-")) <= 2)
            error_hint(error, "did you mean --%s?", tables->longs[i].name);
    return code;
}

int command_parse(const struct command *command, void *settings, int argc, char **argv,
                  tly_error *error)
{
    struct getopt_tables tables = {0};
    build_tables(command, &tables);
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, tables.letters, tables.longs, NULL)) != -1;) {
        if (key == 'h')
            return 0;
        int i = 0;
        while (i < tables.count && tables.longs[i].val != key)
            i++;
        if (i == tables.count)
            return fail_option(command, &tables, key, argv[optind - 1], error);
        const struct command_option *option = tables.fields[i].option;
        int code = option->parse((char *)settings + tables.fields[i].offset, optarg, error);
        if (code < 0) {
            error_prefix(error, "--%s", option->name);
            return code;
        }
    }
    return optind;
}

void command_print_help(const struct command *command)
{
    enum {
        HELP_COLUMN = 30
    };
    printf("Usage: tallyho %s %s\n%s.\n", command->name, command->usage, command->summary ?: "");
    for (const struct option_group *group = command->groups; group->options; group++) {
        printf("\n%s:\n", group->title ?: "Options");
        for (const struct command_option *option = group->options; option->name; option++) {
            int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
            width += printf("--%s %s", option->name, option->argument ?: "");
            if (width >= HELP_COLUMN)
                putchar('\n');
            printf("%*s%s\n", HELP_COLUMN - (width < HELP_COLUMN ? width : 0), "", option->help);
        }
    }
    if (command->examples)
        printf("\nExamples:\n%s", command->examples);
}
