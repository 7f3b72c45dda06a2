/* Writing JSON a member at a time, with no tree in memory and no regard for the locale. */
#pragma once

#include "base/scope.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    int depth;
    bool needs_comma;
    bool keeps_bytes; /* those that are not UTF-8 become KEPT_BYTES, in place of U+FFFD */
};

/* `key` is NULL in an array and at the top. Closing the outermost value ends the line. */
void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* These open an object or an array that closes at the end of the scope. */
#define JSON_OBJECT(json, key) JSON_SCOPE(object, json, key, __LINE__)
#define JSON_ARRAY(json, key) JSON_SCOPE(array, json, key, __LINE__)
#define JSON_SCOPE(kind, writer, key, line) JSON_SCOPE_AT(kind, writer, key, line)
#define JSON_SCOPE_AT(kind, writer, key, line)                                                     \
    AUTO(guard_json_##kind) struct json *scope_##line = (json_open_##kind(writer, key), writer)
DEFINE_GUARD(guard_json_object, struct json *, json_close_object)
DEFINE_GUARD(guard_json_array, struct json *, json_close_array)

/* NULL gives null. Bytes that are not UTF-8 become U+FFFD, and "<" is escaped, so the text is also
 * safe in a page's script element. */
void json_string(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* NaN and infinity give null. */
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* Adds a string to the open array of a struct json, as a callback. */
void json_append_string(void *json, const char *text);
