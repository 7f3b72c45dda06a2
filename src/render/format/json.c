#include "render/format/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static void write_string(const struct json *json, const char *text)
{
    FILE *out = json->out;
    putc_unlocked('"', out);
    while (*text) {
        unsigned char byte = *text;
        size_t length = byte < 0x80 ? 1 : text_character_length(text);
        length = json->keeps_bytes && text_kept_byte(text) ? 0 : length;
        if (!length)
            fprintf(out, "\\u%04x", json->keeps_bytes ? KEPT_BYTES + byte : 0xfffd);
        else if (byte == '"' || byte == '\\')
            fprintf(out, "\\%c", byte);
        else if (byte < ' ' || byte == '<' || byte == 0x7f)
            fprintf(out, "\\u%04x", byte);
        else if (length == 1)
            putc_unlocked(byte, out);
        else
            fwrite(text, 1, length, out);
        text += length ?: 1;
    }
    putc_unlocked('"', out);
}

static FILE *begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (key) {
        write_string(json, key);
        putc_unlocked(':', json->out);
    }
    return json->out;
}

static void open_with(struct json *json, const char *key, char bracket)
{
    putc_unlocked(bracket, begin_value(json, key));
    json->needs_comma = false;
    json->depth++;
}

static void close_with(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        putc_unlocked('\n', json->out);
}

void json_open_object(struct json *json, const char *key)
{
    open_with(json, key, '{');
}

void json_close_object(struct json *json)
{
    close_with(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
    open_with(json, key, '[');
}

void json_close_array(struct json *json)
{
    close_with(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        write_string(json, text);
    else
        fputs("null", json->out);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        fputs(text_real(value).text, begin_value(json, key));
    else
        json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
    fputs(value ? "true" : "false", begin_value(json, key));
}

void json_null(struct json *json, const char *key)
{
    fputs("null", begin_value(json, key));
}

void json_append_string(void *json, const char *text)
{
    json_string(json, NULL, text);
}
