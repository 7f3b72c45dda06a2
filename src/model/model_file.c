#include "model/model_file.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "model/parameters.h"

#include <string.h>
#include <xxhash.h>

#define UNNAMED "custom"

static const char built_in_text[] = {
#include "generic_model.inc"
};

struct setting {
    const char *name;
    int line;
};

/* Those of one file. Each name comes at most once. */
typedef ARRAY(struct setting) setting_list;

static int line_of(const setting_list *settings, const char *name)
{
    ARRAY_EACH (setting, settings)
        if (!strcmp(setting->name, name))
            return setting->line;
    return 0;
}

/* It goes into labels and file formats as it is. */
static int set_word(char word[MODEL_WORD_LIMIT + 1], const char *value, tly_error *error)
{
    if (strlen(value) > MODEL_WORD_LIMIT || value[strspn(value, MODEL_WORD_CHARACTERS)])
        return FAIL(error, EINVAL,
                    "it must be one word of at most %d letters, digits, '.', '_' and '-'",
                    MODEL_WORD_LIMIT);
    snprintf(word, MODEL_WORD_LIMIT + 1, "%s", value);
    return 0;
}

static int set(struct named_model *model, const char *name, char *value, tly_error *error)
{
    struct nearest nearest = {.typed = name};
    const struct parameter *parameter = parameter_named(name, &nearest);
    char *word = !strcmp(name, "name")      ? model->name
                 : !strcmp(name, "version") ? model->version
                                            : NULL;
    if (!parameter && !word) {
        int code = FAIL(error, EINVAL, "a model has no setting named '%.60s'", name);
        error_hint(error, "'tallyho model' prints the built-in model, with every setting");
        nearest_hint(&nearest, error);
        return code;
    }
    int code = !*value ? FAIL(error, EINVAL, "its value is missing")
               : word  ? set_word(word, value, error)
                       : parameter_set(&model->parameters, parameter, value, error);
    if (code < 0)
        error_prefix(error, "%s", name);
    return code;
}

/* NAME = VALUE, where the "=" may be left out. */
static int parse_line(struct named_model *model, char *line, int number, setting_list *settings,
                      tly_error *error)
{
    char *name = text_trim(strsep(&line, "#"));
    if (!*name)
        return 0;
    char *end = name + strcspn(name, " \t="), *value = end + strspn(end, " \t");
    value = text_trim(value + (*value == '='));
    *end = '\0';
    text_to_lower_case(name);
    if (line_of(settings, name))
        return FAIL(error, EINVAL, "%s was given on line %d already", name,
                    line_of(settings, name));
    TRY(set(model, name, value, error));
    return ARRAY_PUSH(settings, (struct setting){name, number}) ? 0 : FAIL_MEMORY(error);
}

/* Changes what the text gives, and leaves the rest. */
static int parse_text(struct named_model *model, char *text, tly_error *error)
{
    AUTO(array_free) setting_list settings = {0};
    text += text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    int code = 0, number = 0;
    while (text && !code)
        code = parse_line(model, strsep(&text, line_end), ++number, &settings, error);
    if (!code && !settings.count)
        return FAIL(error, EINVAL, "it has no settings");
    const char *culprits[3];
    if (!code && (code = parameters_check(&model->parameters, culprits, error))) {
        number = 0;
        for (size_t i = 0; i < LENGTH_OF(culprits); i++)
            number = MAX(number, line_of(&settings, culprits[i]));
    }
    if (code < 0)
        error_prefix(error, "line %d", number);
    return code;
}

static int parse_built_in(struct named_model *model, tly_error *error)
{
    char text[sizeof built_in_text];
    *model = (struct named_model){0};
    return parse_text(model, memcpy(text, built_in_text, sizeof text), error);
}

/* Only the built-in model goes by its name, and only its label needs no digest. */
static void identify(struct named_model *model, const struct named_model *built_in)
{
    bool is_built_in = !strcmp(model->name, built_in->name) &&
                       !strcmp(model->version, built_in->version) &&
                       !memcmp(&model->parameters, &built_in->parameters, sizeof model->parameters);
    if (!is_built_in && !strcasecmp(model->name, built_in->name))
        strcpy(model->name, UNNAMED);
    snprintf(model->digest, sizeof model->digest, "%08x",
             (uint32_t)XXH3_64bits(&model->parameters, sizeof model->parameters));
    snprintf(model->label, sizeof model->label, "%s/%s%s%s", model->name, model->version,
             is_built_in ? "" : "+", is_built_in ? "" : model->digest);
}

int model_parse(struct named_model *model, char *text, tly_error *error)
{
    USE_C_LOCALE;
    TRY(parse_built_in(model, error));
    struct named_model built_in = *model;
    TRY(parse_text(model, text, error));
    identify(model, &built_in);
    return 0;
}

static int load_file(struct named_model *model, const char *path, tly_error *error)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    if (!file) {
        int code = FAIL_SYSTEM(error, errno, "cannot read it");
        error_hint(error, "a model is '%s', '" HOST_MODEL "' or a file; 'tallyho model' prints one",
                   model->name);
        return code;
    }
    AUTO_FREE char *text = calloc(1, MODEL_FILE_LIMIT + 2);
    if (!text)
        return FAIL_MEMORY(error);
    size_t size = fread(text, 1, MODEL_FILE_LIMIT + 1, file);
    if (ferror(file))
        return FAIL_SYSTEM(error, errno, "cannot read it");
    if (size > MODEL_FILE_LIMIT)
        return FAIL(error, EFBIG, "it is longer than %d KiB", MODEL_FILE_LIMIT >> 10);
    if (strlen(text) < size)
        return FAIL(error, EINVAL, "it is not plain text; if it is in UTF-16, save it as UTF-8");
    return model_parse(model, text, error);
}

int model_load(struct named_model *model, const char *choice, tly_error *error)
{
    USE_C_LOCALE;
    TRY(parse_built_in(model, error));
    struct named_model built_in = *model;
    int code = 0;
    choice = choice && *choice ? choice : built_in.name;
    if (!strcasecmp(choice, HOST_MODEL)) {
        strcpy(model->name, HOST_MODEL);
        code = parameters_take_host_caches(&model->parameters, error);
    } else if (strcasecmp(choice, built_in.name) != 0) {
        code = load_file(model, choice, error);
    }
    if (code < 0)
        error_prefix(error, "model '%s'", choice);
    identify(model, &built_in);
    return code;
}

static void write_setting(FILE *out, const struct named_model *model, char *line)
{
    const char *comment = strchr(line, '#');
    int column = comment ? (int)(comment - line) : 0;
    const char *name = strsep(&line, " =");
    const struct parameter *parameter = parameter_named(name, NULL);
    int width = fprintf(out, "%s =", name);
    width += parameter ? parameter_write(out, &model->parameters, parameter)
                       : fprintf(out, " %s", strcmp(name, "name") ? model->version : model->name);
    if (comment)
        fprintf(out, "%*s%s", MAX(column - width, 1), "", comment);
    fputc('\n', out);
}

void model_write(FILE *out, const struct named_model *model)
{
    char text[sizeof built_in_text];
    for (char *rest = memcpy(text, built_in_text, sizeof text); rest && *rest;) {
        char *line = strsep(&rest, "\n");
        if (strspn(line, LETTERS))
            write_setting(out, model, line);
        else
            fprintf(out, "%s\n", line);
    }
}

bool model_is_built_in(const struct named_model *model)
{
    return !strcmp(model->label, FORMATTED("%s/%s", model->name, model->version));
}

struct long_text model_told_apart(const struct named_model *model)
{
    return text_format("%s/%s+%s", model->name, model->version, model->digest);
}

bool models_are_same(const struct named_model *a, const struct named_model *b)
{
    return !strcmp(model_told_apart(a).text, model_told_apart(b).text);
}
