#include "base/nearest.h"
#include "base/scope.h"
#include "base/text_table.h"
#include "cli/command.h"
#include "cli/perf_habits.h"
#include "cli/process.h"
#include "target/launch.h"

#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "commands.inc"
#undef COMMAND

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.inc"
    NULL};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = all_commands; *command; command++)
        if (!strcmp((*command)->name, name))
            return *command;
    return NULL;
}

static void print_commands(FILE *out)
{
    fputs("Usage: tallyho COMMAND [OPTION]...\n\n", out);
    for (const struct command *const *command = all_commands; *command; command++)
        if ((*command)->summary)
            TABLE_ROW(&((struct text_table){out, {{2, -9}, {1}}}), (*command)->name,
                      (*command)->summary);
    fputs("\nStart with 'tallyho stat -- PROGRAM'. 'tallyho COMMAND --help' has the options.\n",
          out);
}

static int fail_unknown(const char *name, tly_error *error)
{
    int code = FAIL(error, EINVAL, "'%s' is not a command", name);
    error_hint(error, "'tallyho --help' lists them");
    struct nearest nearest = {.typed = name};
    for (const struct command *const *command = all_commands; *command; command++)
        if ((*command)->summary)
            nearest_offer(&nearest, (*command)->name);
    nearest_hint(&nearest, error);
    const char *advice = perf_habit_advice(NULL, name);
    if (advice)
        error_hint(error, "%s", advice);
    return code;
}

static void explain_missing_program(const char *command, const char *name, tly_error *error)
{
    const char *advice = perf_habit_advice(command, name);
    if (!strchr(name, '/') && !access(name, X_OK))
        error_hint(error, "it is not on PATH; for the one in this folder, write ./%s", name);
    else if (name[0] == '-')
        error_hint(error, "Tallyho's own options go before the --");
    else if (advice)
        error_hint(error, "%s", advice);
    else if (strchr(name, '=') && strcspn(name, "=") < strcspn(name, " /"))
        error_hint(error, "set variables before 'tallyho', or run 'env %s ...'", name);
    else if (strchr(name, ' '))
        error_hint(error, "leave out the quotes around the command, or put 'sh -c' before them");
}

static int run(const struct command *command, int argc, char **argv, tly_error *error)
{
    AUTO_FREE void *settings = calloc(1, command->settings_size + 1);
    if (!settings)
        return FAIL_MEMORY(error);
    int first_operand = command_parse(command, settings, argc, argv, error);
    TRY(first_operand);
    if (!first_operand) {
        command_print_help(command);
        return 0;
    }
    int status = command->run(settings, argv + first_operand, error);
    if (command->runs_command && error->code == -ENOENT && status == EXIT_NOT_FOUND)
        explain_missing_program(command->name, argv[first_operand], error);
    return status;
}

static int run_without_command(int argc, char **argv, tly_error *error)
{
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_ERROR;
    }
    if (option_choice("--version|version|-v", argv[1], NULL) >= 0)
        puts("tallyho " TLY_VERSION);
    else if (option_choice("--help|help|-h", argv[1], NULL) < 0)
        return fail_unknown(argv[1], error);
    else if (argc < 3)
        print_commands(stdout);
    else if (command_named(argv[2]))
        command_print_help(command_named(argv[2]));
    else
        return fail_unknown(argv[2], error);
    return 0;
}

static void report(const char *label, const char *text)
{
    fputs(label, stderr);
    char lines[MAX(sizeof((tly_error *)0)->message, sizeof((tly_error *)0)->hint)];
    snprintf(lines, sizeof lines, "%s", text); /* the cause may be a lack of memory */
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        text_print(stderr, "%s\n", line);
}

int command_main(int argc, char **argv)
{
    process_reserve_closed_streams();
    tly_error error = {0};
    const struct command *command = argc > 1 ? command_named(argv[1]) : NULL;
    int status = command ? run(command, argc - 1, argv + 1, &error)
                         : run_without_command(argc, argv, &error);
    if (status >= 0 && (fflush(stdout) || ferror(stdout)))
        status = FAIL_SYSTEM(&error, errno, "cannot write to standard output");
    /* A command may also fail with a status of its choosing, such as 127. */
    if (status < 0 || (status > 0 && error.code)) {
        report("tallyho: ", error.message[0] ? error.message : strerror(-status));
        if (error.hint[0])
            report("         ", error.hint);
    }
    if (status >= 0)
        return status;
    return command ? command->failure_status : EXIT_ERROR;
}
