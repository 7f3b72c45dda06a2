/* Parsing a command line, and printing help, from a command's tables. */
#include "base/nearest.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/perf_habits.h"

#include <getopt.h>
#include <string.h>

enum {
    MOST_OPTIONS = 96,
    FIRST_WITHOUT_LETTER = 256
};

/* A command's options as getopt_long wants them. */
struct getopt_tables {
    char letters[3 * MOST_OPTIONS + 4];
    struct option longs[MOST_OPTIONS + 2];
    struct {
        const struct command_option *option;
        size_t offset;
    } fields[MOST_OPTIONS];
    int count;
};

static int argument_rule(const struct command_option *option)
{
    if (!option->argument)
        return no_argument;
    /* As in "[MODE]", but not in "[NAME=]PERCENT". */
    bool is_optional = option->argument[0] == '[' && !strchr(option->argument, ']')[1];
    return is_optional ? optional_argument : required_argument;
}

static void build_tables(const struct command *command, struct getopt_tables *tables)
{
    char *letters = stpcpy(tables->letters, command->runs_command ? "+:h" : ":h");
    for (const struct option_group *group = command->groups; group->options; group++) {
        for (const struct command_option *option = group->options; option->name; option++) {
            int i = tables->count++;
            tables->fields[i].option = option;
            tables->fields[i].offset = group->offset + option->offset;
            tables->longs[i] = (struct option){option->name, argument_rule(option), NULL,
                                               option->letter ?: FIRST_WITHOUT_LETTER + i};
            if (option->letter)
                letters += sprintf(letters, "%c%.*s", option->letter, argument_rule(option), "::");
        }
    }
    tables->longs[tables->count] = (struct option){"help", no_argument, NULL, 'h'};
}

static void suggest_options(const struct getopt_tables *tables, const char *typed, tly_error *error)
{
    AUTO_FREE char *bare = strndup(typed, strcspn(typed, "="));
    struct nearest nearest = {.typed = bare};
    for (int i = 0; bare && i < tables->count; i++) {
        char name[64];
        snprintf(name, sizeof name, "--%s", tables->longs[i].name);
        nearest_offer(&nearest, name);
    }
    nearest_hint(&nearest, error);
}

static int fail_option(const struct command *command, const struct getopt_tables *tables, int key,
                       const char *typed, tly_error *error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_letter = optopt && optopt < FIRST_WITHOUT_LETTER && !text_starts_with(typed, "--");
    int code =
        key == ':' ? FAIL(error, EINVAL, "%s needs an argument", is_letter ? letter : typed)
        : optopt && !is_letter
            ? FAIL(error, EINVAL, "%.*s takes no argument", (int)strcspn(typed, "="), typed)
            : FAIL(error, EINVAL, "%s has no option %s", command->name, is_letter ? letter : typed);
    error_hint(error, "'tallyho %s --help' lists the options", command->name);
    const char *advice = perf_habit_advice(command->name, is_letter ? letter : typed);
    if (advice)
        error_hint(error, "%s", advice);
    else if (!optopt)
        suggest_options(tables, typed, error);
    return code;
}

/* getopt would read -exact as -e xact. */
static int check_dashes(const struct getopt_tables *tables, const char *word, tly_error *error)
{
    for (int i = 0; word && word[0] == '-' && i < tables->count; i++)
        if (!strcmp(word + 1, tables->longs[i].name))
            return FAIL(error, EINVAL, "%s needs two dashes: -%s", word, word);
    return 0;
}

static int store_option(const struct command_option *option, void *field, char **argv,
                        tly_error *error)
{
    const char *argument = optarg, *next = argv[optind];
    if (!argument && option_is_attached(option) && next && next[0] != '-' &&
        !strcmp(argv[optind + 1] ?: "", "--"))
        return FAIL(error, EINVAL, "write --%s=%s or, if that is the command, put -- before it",
                    option->name, next);
    if (!argument && option->argument && !option_is_attached(option) && argv[optind] &&
        argv[optind][0] != '-')
        argument = argv[optind++];
    int code = option->parse(field, argument, error);
    for (const char *at = option->argument ?: ""; code >= 0 && (at = strchr(at, ' ')); at++)
        code = argv[optind] ? option->parse(field, argv[optind++], error)
                            : FAIL(error, EINVAL, "%s is missing", at + 1);
    if (code >= 0)
        return 0;
    error_prefix(error, "--%s", option->name);
    if (error && !error->hint[0] && option->help && option->argument &&
        !strchr(option->argument, '|') && !option_is_attached(option))
        error_hint(error, "--%s %s: %s", option->name, option->argument, option->help);
    return code;
}

int command_parse(const struct command *command, void *settings, int argc, char **argv,
                  tly_error *error)
{
    struct getopt_tables tables = {0};
    build_tables(command, &tables);
    for (optind = 0;;) {
        TRY(check_dashes(&tables, argv[MAX(optind, 1)], error));
        int key = getopt_long(argc, argv, tables.letters, tables.longs, NULL);
        if (key == -1 || key == 'h')
            return key == 'h' ? 0 : optind;
        int i = 0;
        while (i < tables.count && tables.longs[i].val != key)
            i++;
        if (i == tables.count)
            return fail_option(command, &tables, key, argv[optind - 1], error);
        TRY(store_option(tables.fields[i].option, (char *)settings + tables.fields[i].offset, argv,
                         error));
    }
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
            if (!option->help)
                continue;
            int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
            width += printf("--%s%s%s", option->name, option_is_attached(option) ? "" : " ",
                            option->argument ?: "");
            if (width >= HELP_COLUMN)
                putchar('\n');
            printf("%*s%s\n", HELP_COLUMN - (width < HELP_COLUMN ? width : 0), "", option->help);
        }
    }
    if (command->examples)
        printf("\nExamples:\n%s", command->examples);
}
