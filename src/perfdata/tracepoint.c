#include "perfdata/tracepoint.h"

#include "base/scope.h"
#include "base/text.h"
#include "perfdata/trace_expression.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

static unsigned number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

/* "char comm[16];  offset:8;  size:16;  signed:0;" */
static struct tracepoint_field parse_field(char *line)
{
    struct tracepoint_field field = {.offset = number_after(line, "offset:"),
                                     .size = number_after(line, "size:"),
                                     .is_signed = number_after(line, "signed:")};
    line[strcspn(line, ";")] = '\0';
    char *space = strrchr(line, ' '), *name = space ? space + 1 : line;
    field.shape = strstr(line, "__data_loc")  ? FIELD_LOCATED
                  : strstr(line, "__rel_loc") ? FIELD_RELATIVE
                  : strchr(name, '[')         ? FIELD_ARRAY
                                              : FIELD_NUMBER;
    field.is_text = strstr(line, "char") && !strstr(line, "unsigned");
    snprintf(field.name, sizeof field.name, "%.*s", (int)strcspn(name, "["), name);
    return field;
}

int tracepoint_layout_parse(struct tracepoint_layout *layout, const char *format)
{
    const char *print = strstr(format, "\nprint fmt: ");
    layout->print = print ? print + strlen("\nprint fmt: ") : NULL;
    for (const char *at = format; (at = strstr(at, "\tfield:"));) {
        char line[256];
        at += strlen("\tfield:");
        size_t length = strcspn(at, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, at);
        at += length;
        if (!ARRAY_PUSH(&layout->fields, parse_field(line)))
            return -ENOMEM;
    }
    return 0;
}

void tracepoint_layout_free(struct tracepoint_layout *layout)
{
    array_free(&layout->fields);
}

struct conversion {
    int width; /* negative to pad on the right */
    int bits;  /* of the argument */
    bool has_zeros, has_prefix;
    char letter;
};

static void append_number(FILE *output, struct conversion how, uint64_t number)
{
    int unused = 64 - how.bits;
    uint64_t bits = number << unused >> unused;
    char digits[32];
    if (how.letter == 'd' || how.letter == 'i')
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)(number << unused) >> unused);
    else if (how.letter == 'c')
        snprintf(digits, sizeof digits, "%c", (char)number ?: ' ');
    else if (how.letter == 'u')
        snprintf(digits, sizeof digits, "%" PRIu64, bits);
    else if (how.letter == 'o')
        snprintf(digits, sizeof digits, "%" PRIo64, bits);
    else if (how.letter == 'X')
        snprintf(digits, sizeof digits, how.has_prefix ? "%#" PRIX64 : "%" PRIX64, bits);
    else
        snprintf(digits, sizeof digits, how.has_prefix ? "%#" PRIx64 : "%" PRIx64, bits);
    if (!how.has_zeros) {
        fprintf(output, "%*s", how.width, digits);
        return;
    }
    /* Zeros go after the sign or the "0x". */
    int prefix = *digits == '-' ? 1 : strncasecmp(digits, "0x", 2) ? 0 : 2;
    fprintf(output, "%.*s", prefix, digits);
    for (int i = strlen(digits); i < how.width; i++)
        fprintf(output, "0");
    fputs(digits + prefix, output);
}

/* Converts the next argument as the format says after a "%". Returns where the format goes on. */
static const char *convert(struct trace_parser *parser, const char *format, FILE *output)
{
    struct conversion how = {.has_prefix = *format == '#'};
    format += how.has_prefix;
    how.has_zeros = *format == '0';
    char *end;
    long width = strtol(format, &end, 10);
    how.width = MAX(MIN(width, 64), -64);
    how.bits = *end && strchr("lLzp", *end) ? 64 : *end != 'h' ? 32 : end[1] == 'h' ? 8 : 16;
    format = end + strspn(end, "lLzh");
    how.letter = *format;
    how.has_prefix |= how.letter == 'p';
    /* The kernel's own conversions, such as %pS, are a "p" and more letters. */
    if (!how.letter || !strchr("diuxXocsp", how.letter) || !trace_take(parser, ",") ||
        (how.letter == 'p' && isalpha((unsigned char)format[1]))) {
        parser->has_failed = true;
        return format;
    }
    struct trace_value value = trace_evaluate(parser);
    if (how.letter == 's' && value.text)
        fprintf(output, "%*.*s", how.width, value.length, value.text);
    else
        append_number(output, how, value.number);
    return format + 1;
}

static bool describe_by_format(const struct tracepoint_layout *layout, struct cursor raw,
                               FILE *output)
{
    struct trace_parser parser = {layout, raw, layout->print ?: ""};
    bool is_literal = *parser.at == '"';
    struct trace_value format = trace_evaluate(&parser);
    if (!is_literal || !format.text)
        return false;
    for (const char *at = format.text; at < format.text + format.length && !parser.has_failed;) {
        if (*at == '%' && at[1] != '%') {
            at = convert(&parser, at + 1, output);
            continue;
        }
        bool is_escape = *at == '\\' || *at == '%';
        at += is_escape;
        fprintf(output, "%c", is_escape && isalpha((unsigned char)*at) ? ' ' : *at);
        at++;
    }
    return !parser.has_failed;
}

static void describe_by_fields(const struct tracepoint_layout *layout, struct cursor raw,
                               FILE *output)
{
    const char *space = "";
    ARRAY_EACH (field, &layout->fields) {
        if (text_starts_with(field->name, "common_"))
            continue;
        struct trace_value value = trace_field_value(field, raw);
        fprintf(output, "%s%s=", space, field->name);
        space = " ";
        if (!value.text && field->is_signed)
            fprintf(output, "%" PRId64, (int64_t)value.number);
        else if (!value.text)
            fprintf(output, "%#" PRIx64, value.number);
        else if (field->is_text)
            fprintf(output, "%.*s", value.length, value.text);
        for (int i = 0; value.text && !field->is_text && i < value.length; i++)
            fprintf(output, "%02x", (uint8_t)value.text[i]);
    }
}

void tracepoint_describe(const struct tracepoint_layout *layout, struct cursor raw, char *text,
                         size_t size)
{
    FILE *output = cursor_left(&raw) ? fmemopen(text, size, "w") : NULL;
    if (output && !describe_by_format(layout, raw, output)) {
        rewind(output);
        describe_by_fields(layout, raw, output);
    }
    size_t length = output ? MIN((size_t)ftell(output), size - 1) : 0;
    guard_fclose(&output);
    text[length] = '\0';
    if (size > sizeof "..." && length == size - 1) /* it was cut */
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}
