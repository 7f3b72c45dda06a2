/* The parsers of options' arguments that all commands share. */
#include "base/scope.h"
#include "base/text.h"
#include "cli/command.h"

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

int option_percent(void *field, const char *argument, tly_error *error)
{
    size_t length = strlen(argument);
    AUTO_FREE char *number = strndup(argument, length - (length && argument[length - 1] == '%'));
    return number ? option_number(field, number, error) : FAIL_MEMORY(error);
}

int option_ignored(void *field, const char *argument, tly_error *error)
{
    (void)field, (void)argument, (void)error;
    return 0;
}

bool option_is_spelt(const struct command_option *option, const char *word)
{
    if (!text_starts_with(word, "--"))
        return option->letter && !strcmp(word, (char[]){'-', option->letter, '\0'});
    return strcspn(word + 2, "=") == strlen(option->name) &&
           text_starts_with(word + 2, option->name);
}

bool option_list_has(const char *list, const char *choices)
{
    for (; *(list += strspn(list, ",")); list += strcspn(list, ","))
        if (text_index_in(choices, '|', list, strcspn(list, ",")) >= 0)
            return true;
    return false;
}

int option_choice(const char *choices, const char *argument, tly_error *error)
{
    int place = text_index_in(choices, '|', argument, strlen(argument));
    return place >= 0 ? place : FAIL(error, EINVAL, "'%s' is not one of %s", argument, choices);
}
