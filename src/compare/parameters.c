#include "compare/parameters.h"

#include "base/scope.h"
#include "base/text.h"
#include "compare/quoting.h"

#include <math.h>
#include <string.h>

static int add_parameter(struct parameters *parameters, const char *name, tly_error *error)
{
    if (!*name || strpbrk(name, "{}"))
        return FAIL(error, EINVAL, "'%s' cannot name a parameter; give a word, without braces",
                    name);
    ARRAY_EACH (other, &parameters->all)
        if (!strcmp(other->name, name))
            return FAIL(error, EINVAL, "the parameter %s is given twice", name);
    return ARRAY_PUSH(&parameters->all, (struct parameter){name}) ? 0 : FAIL_MEMORY(error);
}

static int add_value(struct parameters *parameters, const char *value, tly_error *error)
{
    struct parameter *parameter = ARRAY_LAST(&parameters->all);
    if (parameter->values.count == MOST_COMMANDS)
        return FAIL(error, E2BIG, "the parameter %s has more than %d values", parameter->name,
                    MOST_COMMANDS);
    value = intern_string(&parameters->strings, value);
    return value && ARRAY_PUSH(&parameter->values, value) ? 0 : FAIL_MEMORY(error);
}

int parameters_add_list(struct parameters *parameters, const char *name, const char *list,
                        tly_error *error)
{
    TRY(add_parameter(parameters, name, error));
    AUTO_FREE char *value = malloc(strlen(list) + 1);
    if (!value)
        return FAIL_MEMORY(error);
    do {
        size_t length = 0;
        for (; *list && *list != ','; list++) {
            list += *list == '\\' && (list[1] == ',' || list[1] == '\\');
            value[length++] = *list;
        }
        value[length] = '\0';
        TRY(add_value(parameters, value, error));
    } while (*list++);
    return 0;
}

int parameters_add_scan(struct parameters *parameters, const char *name, const char *first,
                        const char *last, const char *step, tly_error *error)
{
    TRY(add_parameter(parameters, name, error));
    const char *texts[] = {first, last, step ?: "1"};
    double numbers[LENGTH_OF(texts)], largest = 1;
    int decimals[LENGTH_OF(texts)];
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        if (texts[i][strspn(texts[i], "+-." DIGITS)] || !text_to_double(texts[i], &numbers[i]))
            return FAIL(error, EINVAL, "the scan of %s needs numbers such as 8 or 0.5, not '%s'",
                        name, texts[i]);
        decimals[i] = (int)strlen(strchr(texts[i], '.') ?: ".") - 1;
        largest = fmax(largest, fabs(numbers[i]));
    }
    /* In whole units of the last decimal place, so that 0.1 + 0.2 is 0.3. */
    int shown = MAX(decimals[0], decimals[2]);
    double scale = pow(10, MAX(shown, decimals[1]));
    if (largest * scale >= 1e15)
        return FAIL(error, ERANGE, "the scan of %s has numbers of more than 15 digits", name);
    if (!step && scale > 1)
        return FAIL(error, EINVAL, "the scan of %s needs --parameter-step-size", name);
    if (numbers[0] > numbers[1] || numbers[2] <= 0)
        return FAIL(error, EINVAL, "the scan of %s must go upwards, not from %s to %s by %s", name,
                    first, last, texts[2]);
    USE_C_LOCALE;
    for (long long at = llround(numbers[0] * scale); at <= llround(numbers[1] * scale);
         at += llround(numbers[2] * scale))
        TRY(add_value(parameters, FORMATTED("%.*f", shown, (double)at / scale), error));
    return 0;
}

size_t parameters_count_combinations(const struct parameters *parameters)
{
    size_t count = 1;
    ARRAY_EACH (parameter, &parameters->all)
        count = MIN(count * parameter->values.count, MOST_COMMANDS + 1);
    return count;
}

bool parameters_combine(const struct parameters *parameters, size_t combination,
                        parameter_values *values)
{
    ARRAY_EACH (parameter, &parameters->all) {
        const char *value = parameter->values.items[combination % parameter->values.count];
        if (!ARRAY_PUSH(values, (struct parameter_value){parameter->name, value}))
            return false;
        combination /= parameter->values.count;
    }
    return true;
}

void parameters_free(struct parameters *parameters)
{
    ARRAY_EACH (parameter, &parameters->all)
        array_free(&parameter->values);
    array_free(&parameters->all);
    intern_free(&parameters->strings);
}

static bool is_placeholder(const char *text, const char *name)
{
    return *text == '{' && text_starts_with(text + 1, name) && text[1 + strlen(name)] == '}';
}

bool parameter_is_used(const char *name, const char *text)
{
    for (; text && *text; text++)
        if (is_placeholder(text, name))
            return true;
    return false;
}

static bool has_syntax(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < 0x80 && !strchr(LETTERS DIGITS " _-+=.,/:@%", text[i]))
            return true;
    return false;
}

static void write_inside_quotes(FILE *out, const char *text, size_t length, char quote)
{
    for (size_t i = 0; i < length; i++) {
        if (quote == '\'' && text[i] == quote)
            fputs("'\\''", out);
        else
            fprintf(out, quote == '"' && strchr("$`\"\\", text[i]) ? "\\%c" : "%c", text[i]);
    }
}

static void write_words(FILE *out, const char *text)
{
    for (;; text++) {
        size_t length = strcspn(text, " ");
        const char *quote = has_syntax(text, length) ? "'" : "";
        fputs(quote, out);
        write_inside_quotes(out, text, length, *quote);
        fputs(quote, out);
        if (!*(text += length))
            return;
        fputc(' ', out);
    }
}

static int write_filled(FILE *out, const parameter_values *values, const char *text,
                        bool is_command, tly_error *error)
{
    struct quoting quoting = {0};
    for (const char *at = text; *at; at++) {
        const struct parameter_value *found = NULL;
        ARRAY_EACH (each, values)
            found = is_placeholder(at, each->name) ? each : found;
        if (!found)
            fputc(*at, out);
        else if (!is_command || !has_syntax(found->value, strlen(found->value)))
            fputs(found->value, out);
        else if (quoting.is_unknown || quoting.is_escaped)
            return FAIL(error, EINVAL,
                        "the value '%s' has shell syntax, and cannot be quoted where {%s} is in "
                        "'%s'; assign it first, as in v=\"{%s}\";",
                        found->value, found->name, text, found->name);
        else if (quoting.quote)
            write_inside_quotes(out, found->value, strlen(found->value), quoting.quote);
        else
            write_words(out, found->value);
        quoting_follow(&quoting, at);
        at += found ? strlen(found->name) + 1 : 0;
    }
    return 0;
}

int parameters_fill(const parameter_values *values, const char **text, bool is_command,
                    struct intern *strings, tly_error *error)
{
    if (!*text)
        return 0;
    AUTO_FREE char *filled = NULL;
    size_t size;
    AUTO_FCLOSE FILE *out = open_memstream(&filled, &size);
    if (!out)
        return FAIL_MEMORY(error);
    TRY(write_filled(out, values, *text, is_command, error));
    *text = fflush(out) ? NULL : intern_string(strings, filled);
    return *text ? 0 : FAIL_MEMORY(error);
}
