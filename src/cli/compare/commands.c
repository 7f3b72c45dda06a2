#include "cli/compare/commands.h"

#include <string.h>

#define FIELD(name) offsetof(struct command_settings, name)

/* The names and letters are hyperfine's. The hooks come first, in the order of their enum. */
const struct command_option commands_options[] = {
    {"setup", 's', "COMMAND", option_texts, FIELD(hooks[HOOK_SETUP]),
     "run COMMAND once, before the first run"},
    {"prepare", 'p', "COMMAND", option_texts, FIELD(hooks[HOOK_PREPARE]),
     "run COMMAND before every run"},
    {"conclude", 0, "COMMAND", option_texts, FIELD(hooks[HOOK_CONCLUDE]),
     "run COMMAND after every run"},
    {"cleanup", 'c', "COMMAND", option_texts, FIELD(hooks[HOOK_CLEANUP]),
     "run COMMAND once, after the last run"},
    {"input", 0, "FILE", option_text, FIELD(input), "give each run FILE as its standard input"},
    {"command-name", 'n', "NAME", option_texts, FIELD(names),
     "name a command; repeat it for the next ones"},
    {"parameter-list", 'L', "VAR VALUES", option_texts, FIELD(lists),
     "replace {VAR} with each of VALUES, such as 1,2,4"},
    {"parameter-scan", 'P', "VAR MIN MAX", option_texts, FIELD(scans),
     "replace {VAR} with each number from MIN to MAX"},
    {"parameter-step-size", 'D', "STEP", option_text, FIELD(step),
     "scan in steps of STEP (default 1)"},
    {0},
};

static int read_parameters(struct command_settings *settings, tly_error *error)
{
    const char **lists = settings->lists.items, **scans = settings->scans.items;
    if (settings->step && !settings->scans.count)
        return FAIL(error, EINVAL, "--parameter-step-size has no effect without --parameter-scan");
    for (size_t i = 0; i < settings->lists.count; i += 2)
        TRY(parameters_add_list(&settings->parameters, lists[i], lists[i + 1], error));
    for (size_t i = 0; i < settings->scans.count; i += 3)
        TRY(parameters_add_scan(&settings->parameters, scans[i], scans[i + 1], scans[i + 2],
                                settings->step, error));
    return 0;
}

static bool is_used(const struct command_settings *settings, char **commands, const char *name)
{
    bool is_found = parameter_is_used(name, settings->input);
    for (; *commands; commands++)
        is_found |= parameter_is_used(name, *commands);
    for (int hook = 0; hook < HOOK_KINDS; hook++)
        ARRAY_EACH (text, &settings->hooks[hook])
            is_found |= parameter_is_used(name, *text);
    return is_found;
}

static int check_counts(const struct command_settings *settings, size_t given, size_t total,
                        tly_error *error)
{
    if (total > MOST_COMMANDS)
        return FAIL(error, E2BIG, "that makes more than %d commands", MOST_COMMANDS);
    for (int hook = 0; hook < HOOK_KINDS; hook++) {
        size_t count = settings->hooks[hook].count;
        if (count > 1 && count != given && count != total)
            return FAIL(error, EINVAL, "give --%s once, or once for each command, not %zu times",
                        commands_options[hook].name, count);
    }
    size_t names = settings->names.count;
    if (names > total || (total > given && names > 1 && names != given && names != total))
        return FAIL(error, EINVAL, "there are %zu names for %zu command%s", names, total,
                    total == 1 ? "" : "s");
    return 0;
}

/* A list has one text for all, one for each command as it was typed, or one for each candidate. */
static const char *text_for(const text_list *list, size_t index)
{
    return list->count ? list->items[index % list->count] : NULL;
}

/* The name shows every parameter, so that no two rows read the same. */
static int set_name(struct candidate *candidate, const char *name, bool is_own, tly_error *error)
{
    const char *pattern = name ?: candidate->command;
    candidate->name = pattern;
    TRY(parameters_fill(&candidate->parameters, &candidate->name, !name, &candidate->strings,
                        error));
    ARRAY_EACH (each, &candidate->parameters) {
        if (!is_own && !parameter_is_used(each->name, pattern))
            candidate->name = intern_format(&candidate->strings, "%s (%s = %s)", candidate->name,
                                            each->name, each->value);
        if (!candidate->name)
            return FAIL_MEMORY(error);
    }
    return 0;
}

static int describe(struct candidate *candidate, const struct command_settings *settings,
                    size_t index, size_t given, size_t total, tly_error *error)
{
    const parameter_values *values = &candidate->parameters;
    if (!parameters_combine(&settings->parameters, index / given, &candidate->parameters))
        return FAIL_MEMORY(error);
    const text_list *names = &settings->names;
    /* As with hyperfine, names go to the first commands unless there are parameters. */
    bool is_named = index < names->count || total > given;
    TRY(set_name(candidate, is_named ? text_for(names, index) : NULL, names->count == total,
                 error));
    TRY(parameters_fill(values, &candidate->command, true, &candidate->strings, error));
    for (int hook = 0; hook < HOOK_KINDS; hook++) {
        candidate->hooks[hook] = text_for(&settings->hooks[hook], index);
        TRY(parameters_fill(values, &candidate->hooks[hook], true, &candidate->strings, error));
    }
    candidate->input = strcmp(settings->input ?: "null", "null") ? settings->input : NULL;
    return parameters_fill(values, &candidate->input, false, &candidate->strings, error);
}

int commands_add(struct command_settings *settings, char **commands, struct comparison *comparison,
                 tly_error *error)
{
    size_t given = 0, first = comparison->candidates.count;
    for (; commands[given]; given++)
        if (commands[given][0] == '-')
            return FAIL(error, EINVAL, "put each command in quotes, along with its arguments");
    if (!given) {
        int code = FAIL(error, EINVAL, "give the command to measure too, in quotes");
        error_hint(error, "for example: tallyho compare './old input' './new input'");
        return code;
    }
    TRY(read_parameters(settings, error));
    ARRAY_EACH (parameter, &settings->parameters.all)
        if (!is_used(settings, commands, parameter->name))
            return FAIL(error, EINVAL, "the parameter %s has no effect, since no command has {%s}",
                        parameter->name, parameter->name);
    size_t total = given * parameters_count_combinations(&settings->parameters);
    TRY(check_counts(settings, given, total, error));
    bool uses_shell = false;
    for (size_t i = 0; i < total; i++) {
        if (!ARRAY_PUSH(&comparison->candidates,
                        (struct candidate){.command = commands[i % given]}))
            return FAIL_MEMORY(error);
        struct candidate *candidate = ARRAY_LAST(&comparison->candidates);
        TRY(describe(candidate, settings, i, given, total, error));
        uses_shell |= candidate_needs_shell(candidate->command);
    }
    for (size_t i = first; i < first + total; i++) {
        struct candidate *candidate = &comparison->candidates.items[i];
        TRY(candidate_set_command(candidate, candidate->command, uses_shell, error));
    }
    return 0;
}

void commands_free(struct command_settings *settings)
{
    array_free(&settings->names);
    for (int hook = 0; hook < HOOK_KINDS; hook++)
        array_free(&settings->hooks[hook]);
    array_free(&settings->lists);
    array_free(&settings->scans);
    parameters_free(&settings->parameters);
}
