/* What the scripts in completion/ ask. The operands are the words after "tallyho", the last being
 * the one under the cursor. The answer's first line is "files", "folders", "command N" if another
 * command's line begins at the Nth word, or "words" with a line "WORD\tHELP" after it for each. */
#include "base/text.h"
#include "cli/command.h"
#include "event/names.h"

#include <string.h>

/* The word under the cursor. What is being completed starts at `stem`. */
struct typed {
    const char *word, *stem;
};

static void offer(const struct typed *typed, const char *name, size_t length, const char *help)
{
    size_t matched = strlen(typed->stem);
    if (length < matched || strncasecmp(name, typed->stem, matched) != 0)
        return;
    printf("%.*s%.*s\t%.*s\n", (int)(typed->stem - typed->word), typed->word, (int)length, name,
           (int)strcspn(help, "\t\n"), help);
}

static void offer_choices(const struct typed *typed, const char *choices, const char *help)
{
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        offer(typed, choice, length, help);
        choice += length;
    }
}

static int offer_event(const struct event_name *event, void *typed)
{
    offer(typed, event->name, strlen(event->name), event->description ?: "");
    offer_choices(typed, event->synonyms ?: "", event->description ?: "");
    return 0;
}

static void offer_events(struct typed typed)
{
    for (const char *at = typed.stem; *at; at++)
        if (*at == ',' || *at == '{')
            typed.stem = at + 1;
    puts("words");
    event_names_each(typed.stem, &(struct event_lookups){0}, offer_event, &typed, NULL);
}

static void offer_commands(const char *word)
{
    puts("words");
    for (const struct command *const *command = all_commands; *command; command++)
        if ((*command)->summary)
            offer(&(struct typed){word, word}, (*command)->name, strlen((*command)->name),
                  (*command)->summary);
}

static void offer_options(const struct command *command, const char *stem)
{
    puts("words");
    for (const struct option_group *group = command->groups; group->options; group++)
        for (const struct command_option *option = group->options; option->name; option++)
            if (option->help && text_starts_with(option->name, stem))
                printf("--%s\t%s\n", option->name, option->help);
}

static void offer_argument(const struct command_option *option, struct typed typed)
{
    if (!strcmp(option->argument, "FILE") || !strcmp(option->argument, "[=MODEL]")) {
        puts("files");
    } else if (!strcmp(option->argument, "DIR")) {
        puts("folders");
    } else if (text_starts_with(option->argument, "EVENT")) {
        offer_events(typed);
    } else {
        puts("words");
        if (!strcmp(option->name, "sort") && strchr(typed.stem, ','))
            typed.stem = strrchr(typed.stem, ',') + 1;
        if (strchr(option->argument, '|'))
            offer_choices(&typed, option->argument, "");
    }
}

/* The option that takes an argument and is spelt so, as -x, --name or --name=..., or NULL. */
static const struct command_option *option_with_argument(const struct command *command,
                                                         const char *word)
{
    for (const struct option_group *group = command->groups; group->options; group++)
        for (const struct command_option *option = group->options; option->name; option++)
            if (option->argument && option_is_spelt(option, word))
                return option;
    return NULL;
}

static void offer_operand(const struct command *command, const char *word, int place)
{
    if (command->runs_command)
        printf("command %d\n", place);
    else if (strstr(command->usage, "EVENT...") || strstr(command->usage, "PATTERN"))
        offer_events((struct typed){word, word});
    else
        puts("files");
}

/* words[0] is the command's name, and words[last] is under the cursor. */
static void complete_arguments(const struct command *command, char **words, int last)
{
    const char *word = words[last];
    for (int i = 1; i < last; i++) {
        const struct command_option *option = option_with_argument(command, words[i]);
        bool ends_options = !strcmp(words[i], "--");
        if (ends_options || (command->runs_command && words[i][0] != '-')) {
            offer_operand(command, word, i + 1 + ends_options);
            return;
        }
        if (option && !option_is_attached(option) && !strchr(words[i], '=') && ++i == last) {
            offer_argument(option, (struct typed){word, word});
            return;
        }
    }
    const struct command_option *option = option_with_argument(command, word);
    if (option && strchr(word, '='))
        offer_argument(option, (struct typed){word, strchr(word, '=') + 1});
    else if (word[0] == '-')
        offer_options(command, word + strspn(word, "-"));
    else
        offer_operand(command, word, last + 1);
}

static int run_complete(void *settings, char **words, tly_error *error)
{
    (void)settings;
    if (!words[0])
        return FAIL(error, EINVAL, "give the words to complete");
    int last = 0;
    while (words[last + 1])
        last++;
    if (!last || (last == 1 && !strcmp(words[0], "help")))
        offer_commands(words[last]);
    else if (command_named(words[0]))
        complete_arguments(command_named(words[0]), words, last);
    return 0;
}

const struct command complete_command = {
    .name = "complete",
    .usage = "-- WORD...",
    .failure_status = EXIT_ERROR,
    .run = run_complete,
};
