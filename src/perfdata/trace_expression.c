#include "perfdata/trace_expression.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define NAME_LETTERS LETTERS DIGITS "_"

enum {
    NESTING_LIMIT = 64
};

static struct trace_value fail(struct trace_parser *parser)
{
    parser->has_failed = true;
    parser->at = "";
    return (struct trace_value){0};
}

bool trace_take(struct trace_parser *parser, const char *token)
{
    while (*parser->at == ' ')
        parser->at++;
    bool is_next = *parser->at == *token && text_starts_with(parser->at, token);
    parser->at += is_next ? strlen(token) : 0;
    return is_next;
}

static void expect(struct trace_parser *parser, const char *token)
{
    if (!trace_take(parser, token))
        fail(parser);
}

static uint64_t read_number(struct cursor bytes, bool is_signed)
{
    size_t size = cursor_left(&bytes);
    uint64_t value = size == 1   ? cursor_u8(&bytes)
                     : size == 2 ? cursor_u16(&bytes)
                     : size == 4 ? cursor_u32(&bytes)
                                 : cursor_u64(&bytes);
    bool is_negative = is_signed && size && size < sizeof value && value >> (8 * size - 1);
    return is_negative ? value | UINT64_MAX << 8 * size : value;
}

static struct cursor part_at(struct cursor raw, size_t offset, size_t size)
{
    cursor_bytes(&raw, offset);
    return cursor_part(&raw, size);
}

struct trace_value trace_field_value(const struct tracepoint_field *field, struct cursor raw)
{
    struct cursor bytes = part_at(raw, field->offset, field->size);
    if (field->shape == FIELD_NUMBER)
        return (struct trace_value){read_number(bytes, field->is_signed)};
    if (field->shape != FIELD_ARRAY) {
        uint32_t data_loc = cursor_u32(&bytes);
        size_t base = field->shape == FIELD_RELATIVE ? (size_t)field->offset + field->size : 0;
        bytes = part_at(raw, base + (data_loc & 0xffff), data_loc >> 16);
    }
    const char *text = cursor_left(&bytes) ? (const char *)bytes.at : "";
    int size = cursor_left(&bytes);
    return (struct trace_value){0, text, field->is_text ? (int)strnlen(text, size) : size};
}

static struct trace_value take_field(struct trace_parser *parser)
{
    size_t length = strspn(parser->at, NAME_LETTERS);
    ARRAY_EACH (field, &parser->layout->fields) {
        if (strncmp(field->name, parser->at, length) != 0 || strlen(field->name) != length)
            continue;
        parser->at += length;
        return field->shape == FIELD_NUMBER || field->is_text
                   ? trace_field_value(field, parser->raw)
                   : fail(parser);
    }
    return fail(parser);
}

static struct trace_value take_string(struct trace_parser *parser)
{
    const char *start = parser->at;
    for (; *parser->at != '"'; parser->at += *parser->at == '\\' && parser->at[1] ? 2 : 1)
        if (!*parser->at)
            return fail(parser);
    return (struct trace_value){0, start, parser->at++ - start};
}

/* The next ", { NUMBER, "NAME" }" of a table. */
static bool take_pair(struct trace_parser *parser, uint64_t *number, struct trace_value *name)
{
    if (!trace_take(parser, ",") || !trace_take(parser, "{"))
        return false;
    *number = trace_evaluate(parser).number;
    expect(parser, ",");
    *name = trace_evaluate(parser);
    expect(parser, "}");
    return !parser->has_failed;
}

static struct trace_value take_symbolic(struct trace_parser *parser)
{
    uint64_t wanted = trace_evaluate(parser).number, number;
    struct trace_value found = {0}, name;
    while (take_pair(parser, &number, &name))
        found = number == wanted && !found.text ? name : found;
    if (found.text)
        return found;
    return (struct trace_value){
        0, parser->flags, snprintf(parser->flags, sizeof parser->flags, "0x%" PRIx64, wanted)};
}

static struct trace_value take_flags(struct trace_parser *parser)
{
    uint64_t left = trace_evaluate(parser).number, mask;
    expect(parser, ",");
    struct trace_value between = trace_evaluate(parser), name;
    char list[sizeof parser->flags] = "";
    size_t length = 0;
    while (take_pair(parser, &mask, &name)) {
        if (!mask || (left & mask) != mask || length >= sizeof list)
            continue;
        length +=
            snprintf(list + length, sizeof list - length, "%.*s%.*s", length ? between.length : 0,
                     between.text ?: "", name.length, name.text ?: "");
        left &= ~mask;
    }
    if (left && length < sizeof list)
        snprintf(list + length, sizeof list - length, "%.*s0x%" PRIx64, length ? between.length : 0,
                 between.text ?: "", left);
    memcpy(parser->flags, list, sizeof list);
    return (struct trace_value){0, parser->flags, strlen(list)};
}

/* Only the width of a conversion matters to what is printed, so casts are dropped. */
static bool take_cast(struct trace_parser *parser)
{
    size_t length = strspn(parser->at, NAME_LETTERS " *");
    if (parser->at[length] != ')' || isdigit((unsigned char)parser->at[strspn(parser->at, " ")]))
        return false;
    parser->at += length + 1;
    return true;
}

static struct trace_value take_operand(struct trace_parser *parser);

static struct trace_value take_bracketed(struct trace_parser *parser)
{
    struct trace_value value;
    if (trace_take(parser, "__get_str(") || trace_take(parser, "__get_rel_str("))
        value = take_field(parser);
    else if (trace_take(parser, "__print_flags("))
        value = take_flags(parser);
    else if (trace_take(parser, "__print_symbolic("))
        value = take_symbolic(parser);
    else if (!trace_take(parser, "("))
        return fail(parser);
    else if (take_cast(parser))
        return take_operand(parser);
    else
        value = trace_evaluate(parser);
    expect(parser, ")");
    return value;
}

static struct trace_value take_operand(struct trace_parser *parser)
{
    struct trace_value value = {0};
    if (++parser->depth > NESTING_LIMIT) {
        fail(parser);
    } else if (trace_take(parser, "\"")) {
        value = take_string(parser);
    } else if (trace_take(parser, "REC->") || trace_take(parser, "(REC)->")) {
        value = take_field(parser);
    } else if (*parser->at && strchr("!~-", *parser->at)) {
        char sign = *parser->at++;
        uint64_t number = take_operand(parser).number;
        value.number = sign == '!' ? !number : sign == '~' ? ~number : -number;
    } else if (isdigit((unsigned char)*parser->at)) {
        char *end;
        value.number = strtoull(parser->at, &end, 0);
        parser->at = end + strspn(end, "uUlL");
    } else {
        value = take_bracketed(parser);
    }
    parser->depth--;
    return value;
}

#define OPERATORS(X)                                                                               \
    X(or_else, "||", 1, a || b)                                                                    \
    X(and_also, "&&", 2, a &&b)                                                                    \
    X(equals, "==", 6, a == b)                                                                     \
    X(differs, "!=", 6, a != b)                                                                    \
    X(shift_left, "<<", 8, a << b % 64)                                                            \
    X(shift_right, ">>", 8, a >> b % 64)                                                           \
    X(at_most, "<=", 7, (int64_t)a <= (int64_t)b)                                                  \
    X(at_least, ">=", 7, (int64_t)a >= (int64_t)b)                                                 \
    X(less, "<", 7, (int64_t)a < (int64_t)b)                                                       \
    X(greater, ">", 7, (int64_t)a > (int64_t)b)                                                    \
    X(bit_or, "|", 3, a | b)                                                                       \
    X(bit_xor, "^", 4, a ^ b)                                                                      \
    X(bit_and, "&", 5, (a & b))                                                                    \
    X(plus, "+", 9, a + b)                                                                         \
    X(minus, "-", 9, a - b)                                                                        \
    X(times, "*", 10, (a * b))                                                                     \
    X(divided, "/", 10, b ? a / b : 0)                                                             \
    X(modulo, "%", 10, b ? a % b : 0)

#define DEFINE_OPERATION(name, token, precedence, result)                                          \
    static uint64_t name(uint64_t a, uint64_t b)                                                   \
    {                                                                                              \
        return result;                                                                             \
    }
OPERATORS(DEFINE_OPERATION)

/* A token comes before those that begin it. */
static const struct operation {
    const char *token;
    int precedence;
    uint64_t (*apply)(uint64_t, uint64_t);
} operations[] = {
#define LIST_OPERATION(name, token, precedence, result) {token, precedence, name},
    OPERATORS(LIST_OPERATION)};

static const struct operation *take_operation(struct trace_parser *parser, int above)
{
    const char *start = parser->at;
    for (size_t i = 0; i < LENGTH_OF(operations); i++) {
        if (!trace_take(parser, operations[i].token))
            continue;
        if (operations[i].precedence > above)
            return &operations[i];
        break;
    }
    parser->at = start;
    return NULL;
}

static struct trace_value take_operations(struct trace_parser *parser, int above)
{
    struct trace_value left = take_operand(parser);
    for (const struct operation *operation; (operation = take_operation(parser, above));) {
        uint64_t right = take_operations(parser, operation->precedence).number;
        left = (struct trace_value){operation->apply(left.number, right)};
    }
    return left;
}

struct trace_value trace_evaluate(struct trace_parser *parser)
{
    struct trace_value value = take_operations(parser, 0);
    if (!trace_take(parser, "?"))
        return value;
    parser->depth++;
    struct trace_value if_true = trace_evaluate(parser);
    expect(parser, ":");
    struct trace_value if_false = trace_evaluate(parser);
    parser->depth--;
    return value.number ? if_true : if_false;
}
