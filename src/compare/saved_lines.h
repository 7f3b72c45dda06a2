/* Reading the files that Tallyho saves: a JSON object on each line, the first of them a header.
 * Every failure names the file, the line and the cause. */
#pragma once

#include "base/error.h"
#include "model/model_file.h"

#include <json-c/json.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    SAVED_LINE_LIMIT = 16 << 20
};

struct saved_lines {
    const char *path;
    FILE *file;
    struct json_tokener *tokener;
    size_t line;
    struct json_object *object; /* of the current line */
    tly_error *error;
};

/* Reads the header and checks its format and version. Call saved_lines_close whatever
 * it returns. */
int saved_lines_open(struct saved_lines *lines, const char *path, const char *format, int version,
                     tly_error *error);
/* Returns 1 for another line, or 0 at the end. */
int saved_lines_next(struct saved_lines *lines);
void saved_lines_close(struct saved_lines *lines);

PRINTF_LIKE(2) int saved_lines_fail(const struct saved_lines *lines, const char *format, ...);

/* A member of the current line, or NULL. One of another type is NULL too. */
const char *saved_text(struct json_object *object, const char *key);
bool saved_has(struct json_object *object, const char *key);
/* False unless `value` is a finite number that is not negative. */
bool saved_amount(struct json_object *value, double *amount);
/* The enumerator whose name the member holds, or a failure. */
int saved_status(const struct saved_lines *lines);
int saved_source(const struct saved_lines *lines);
/* The header's model, without its parameters. It is zeroed if there is none. */
int saved_model(struct saved_lines *lines, struct named_model *model);
