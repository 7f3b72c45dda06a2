#include "compare/saved_lines.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

int saved_lines_fail(const struct saved_lines *lines, const char *format, ...)
{
    char cause[sizeof lines->error->message];
    FORMAT_INTO(cause, format);
    return FAIL(lines->error, EINVAL, "%s:%zu: %s", lines->path, lines->line, cause);
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, WHITE_SPACE);
}

/* Feeds one line to the parser, a piece at a time. Returns 1 unless it is blank. */
static int parse_line(struct saved_lines *lines)
{
    bool has_text = false;
    size_t total = 0;
    for (char piece[4096] = ""; !strchr(piece, '\n') && fgets(piece, sizeof piece, lines->file);) {
        total += sizeof piece;
        const char *text = piece;
        if (lines->line == 1 && total == sizeof piece && text_starts_with(text, BYTE_ORDER_MARK))
            text += strlen(BYTE_ORDER_MARK);
        if (!piece[0] || total > SAVED_LINE_LIMIT)
            return saved_lines_fail(lines, "the line is not text, or is longer than 16 MiB");
        has_text |= *skip_blanks(text) != '\0';
        if (has_text && !lines->object) {
            lines->object = json_tokener_parse_ex(lines->tokener, text, (int)strlen(text));
            enum json_tokener_error fault = json_tokener_get_error(lines->tokener);
            if (fault != json_tokener_success && fault != json_tokener_continue)
                return saved_lines_fail(lines, "this is not JSON: %s",
                                        json_tokener_error_desc(fault));
            text += json_tokener_get_parse_end(lines->tokener);
        }
        if (*skip_blanks(text))
            return saved_lines_fail(lines, "something follows the line's JSON object");
    }
    if (has_text && !json_object_is_type(lines->object, json_type_object))
        return saved_lines_fail(lines, "the line is cut short, or is not one whole JSON object");
    return has_text;
}

int saved_lines_next(struct saved_lines *lines)
{
    json_object_put(TAKE(lines->object));
    int found = 0;
    while (!found && !feof(lines->file) && !ferror(lines->file)) {
        lines->line++;
        json_tokener_reset(lines->tokener);
        found = parse_line(lines);
    }
    return ferror(lines->file) ? FAIL_SYSTEM(lines->error, errno, "cannot read %s", lines->path)
                               : found;
}

int saved_lines_open(struct saved_lines *lines, const char *path, const char *format, int version,
                     tly_error *error)
{
    *lines = (struct saved_lines){.path = path, .file = fopen(path, "re"), .error = error};
    if (!lines->file)
        return FAIL_SYSTEM(error, errno, "cannot read %s", path);
    lines->tokener = json_tokener_new();
    if (!lines->tokener)
        return FAIL_MEMORY(error);
    int found = saved_lines_next(lines);
    TRY(found);
    if (!found)
        return saved_lines_fail(lines, "the file is empty");
    const char *named = saved_text(lines->object, "format");
    if (!named || strcmp(named, format) != 0)
        return saved_lines_fail(lines, "expected the header of a %s file, but found %s", format,
                                named ?: "none");
    double saved_version;
    if (!saved_amount(json_object_object_get(lines->object, "version"), &saved_version))
        return saved_lines_fail(lines, "the header has no version");
    if (saved_version > version)
        return saved_lines_fail(lines,
                                "its format's version is %g, and this release reads up to "
                                "%d; use a newer tallyho",
                                saved_version, version);
    return 0;
}

void saved_lines_close(struct saved_lines *lines)
{
    json_object_put(lines->object);
    if (lines->tokener)
        json_tokener_free(lines->tokener);
    guard_fclose(&lines->file);
}

const char *saved_text(struct json_object *object, const char *key)
{
    struct json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : NULL;
}

bool saved_has(struct json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

bool saved_amount(struct json_object *value, double *amount)
{
    *amount = json_object_get_double(value);
    return (json_object_is_type(value, json_type_int) ||
            json_object_is_type(value, json_type_double)) &&
           isfinite(*amount) && *amount >= 0;
}

int saved_status(const struct saved_lines *lines)
{
    const char *name = saved_text(lines->object, "status") ?: "";
    for (int status = 0; status <= TLY_INCONSISTENT; status++)
        if (!strcmp(name, tly_status_name(status)))
            return status;
    return saved_lines_fail(lines, "'%s' is not a status", name);
}

int saved_source(const struct saved_lines *lines)
{
    const char *name = saved_text(lines->object, "source") ?: "";
    for (int source = 0; source <= TLY_SOURCE_SIMULATED; source++)
        if (!strcmp(name, tly_source_name(source)))
            return source;
    return saved_lines_fail(lines, "'%s' is not a source", name);
}

int saved_model(struct saved_lines *lines, struct named_model *model)
{
    *model = (struct named_model){0};
    struct json_object *object = json_object_object_get(lines->object, "model");
    const struct {
        const char *key;
        char *text;
        size_t size;
    } fields[] = {{"name", model->name, sizeof model->name},
                  {"version", model->version, sizeof model->version},
                  {"digest", model->digest, sizeof model->digest},
                  {"label", model->label, sizeof model->label}};
    for (size_t i = 0; object && i < LENGTH_OF(fields); i++) {
        const char *text = saved_text(object, fields[i].key) ?: "";
        if (!*text || text[strspn(text, MODEL_WORD_CHARACTERS "/+")] ||
            (size_t)snprintf(fields[i].text, fields[i].size, "%s", text) >= fields[i].size)
            return saved_lines_fail(lines, "the model has no valid \"%s\"", fields[i].key);
    }
    return 0;
}
