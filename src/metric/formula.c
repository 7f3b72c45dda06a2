#include "metric/formula.h"

#include "base/text.h"
#include "event/event.h"

#include <string.h>

#define NAME_CHARACTERS LETTERS DIGITS "_.:?"

/* Each parse_ function returns the index of a step, or a negative error. */
struct parser {
    const char *text, *at;
    step_list *steps;
    const struct name_test *names;
    struct intern *storage;
    tly_error *error;
    int depth;
};

static int parse_choice(struct parser *parser);

static int fail_expecting(const struct parser *parser, const char *wanted)
{
    if (!*parser->at)
        return FAIL(parser->error, EINVAL, "the formula ends where it needs %s", wanted);
    return FAIL(parser->error, EINVAL, "the formula needs %s at column %td, before '%.20s'", wanted,
                parser->at - parser->text + 1, parser->at);
}

static int add_step(struct parser *parser, struct step step)
{
    return ARRAY_PUSH(parser->steps, step) ? (int)parser->steps->count - 1
                                           : FAIL_MEMORY(parser->error);
}

static bool take(struct parser *parser, const char *token)
{
    parser->at += strspn(parser->at, WHITE_SPACE);
    size_t length = strlen(token);
    bool is_word = strchr(NAME_CHARACTERS, *token);
    if (strncmp(parser->at, token, length) != 0 ||
        (is_word && strspn(parser->at, NAME_CHARACTERS) != length))
        return false;
    parser->at += length;
    return true;
}

static int expect(struct parser *parser, const char *token)
{
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", token);
    return take(parser, token) ? 0 : fail_expecting(parser, quoted);
}

/* Between two @ signs lie a PMU's terms, which may hold any punctuation. */
static const char *end_of_word(const char *at)
{
    for (bool is_in_terms = false; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '@')
            is_in_terms = !is_in_terms;
        else if (!strchr(NAME_CHARACTERS, *at) && !(is_in_terms && strchr("-,=*", *at)))
            break;
    }
    return at;
}

static void respell(char *name, const char *start, const char *end)
{
    for (; start < end; start++) {
        start += *start == '\\';
        *name++ = (char)(*start == '@' ? '/' : *start);
    }
    *name = '\0';
}

/* The longest run of hyphenated words that is a known name; failing that, the whole run. */
static const char *end_of_name(const struct parser *parser)
{
    enum {
        MOST_WORDS = 6
    };
    const char *ends[MOST_WORDS] = {end_of_word(parser->at)};
    int last = 0;
    for (; parser->names && last + 1 < MOST_WORDS && *ends[last] == '-'; last++) {
        ends[last + 1] = end_of_word(ends[last] + 1);
        if (ends[last + 1] == ends[last] + 1 || ends[last + 1] - parser->at >= EVENT_NAME_LIMIT)
            break;
    }
    for (int i = last; last && i >= 0; i--) {
        char name[EVENT_NAME_LIMIT];
        respell(name, parser->at, ends[i]);
        if (parser->names->is_known(name, parser->names->context))
            return ends[i];
    }
    return ends[last];
}

static int parse_name(struct parser *parser, enum operation operation)
{
    bool is_quoted = take(parser, "\"");
    const char *end = is_quoted ? strchrnul(parser->at, '"') : end_of_name(parser);
    if (end == parser->at)
        return fail_expecting(parser, "a name or a number");
    if (end - parser->at >= EVENT_NAME_LIMIT)
        return fail_expecting(parser, "a shorter name");
    char name[EVENT_NAME_LIMIT];
    if (is_quoted)
        snprintf(name, sizeof name, "%.*s", (int)(end - parser->at), parser->at);
    else
        respell(name, parser->at, end);
    parser->at = end;
    if (is_quoted)
        TRY(expect(parser, "\""));
    struct step step = {operation, .name = intern_string(parser->storage, name)};
    return step.name ? add_step(parser, step) : FAIL_MEMORY(parser->error);
}

static bool take_number(struct parser *parser, double *number)
{
    const char *end = parser->at + strspn(parser->at, DIGITS ".");
    if (end == parser->at)
        return false;
    if ((*end == 'e' || *end == 'E') && end[1] && strchr("+-", end[1]))
        end += 2;
    end += strspn(end, NAME_CHARACTERS);
    char text[64];
    int length = snprintf(text, sizeof text, "%.*s", (int)(end - parser->at), parser->at);
    if (length >= (int)sizeof text || !text_to_double(text, number))
        return false;
    parser->at = end;
    return true;
}

static int parse_arguments(struct parser *parser, enum operation operation)
{
    TRY(expect(parser, "("));
    bool takes_name = operation < OPERATION_ADD;
    int result = takes_name ? parse_name(parser, operation) : parse_choice(parser);
    TRY(result);
    if (!takes_name) {
        TRY(expect(parser, ","));
        int second = parse_choice(parser);
        TRY(second);
        result = add_step(parser, (struct step){operation, {result, second}});
    }
    TRY(expect(parser, ")"));
    return result;
}

static int parse_atom(struct parser *parser)
{
    static const struct {
        const char *name;
        enum operation operation;
    } functions[] = {
        {"min", OPERATION_MIN},
        {"max", OPERATION_MAX},
        {"d_ratio", OPERATION_DIVIDE},
        {"has_event", OPERATION_HAS_EVENT},
        {"source_count", OPERATION_SOURCE_COUNT},
        {"strcmp_cpuid_str", OPERATION_IS_CPU},
    };
    const char *start = parser->at;
    for (size_t i = 0; i < LENGTH_OF(functions); i++, parser->at = start)
        if (take(parser, functions[i].name) && *parser->at != '-') /* as in max-rss */
            return parse_arguments(parser, functions[i].operation);
    if (take(parser, "(")) {
        int inner = parse_choice(parser);
        TRY(inner);
        return expect(parser, ")") ?: inner;
    }
    if (take(parser, "#"))
        return parse_name(parser, OPERATION_LITERAL);
    struct step number = {OPERATION_NUMBER};
    return take_number(parser, &number.number) ? add_step(parser, number)
                                               : parse_name(parser, OPERATION_NAME);
}

static int parse_signed(struct parser *parser)
{
    bool is_negative = false;
    while (take(parser, "-"))
        is_negative = !is_negative;
    int atom = parse_atom(parser);
    if (atom < 0 || !is_negative)
        return atom;
    int zero = add_step(parser, (struct step){OPERATION_NUMBER});
    return zero < 0 ? zero : add_step(parser, (struct step){OPERATION_SUBTRACT, {zero, atom}});
}

static const struct binary_operator {
    const char *token;
    int precedence;
    enum operation operation;
} operators[] = {
    {"|", 1, OPERATION_OR},        {"^", 2, OPERATION_XOR},      {"&", 3, OPERATION_AND},
    {"<", 4, OPERATION_LESS},      {">", 4, OPERATION_GREATER},  {"+", 5, OPERATION_ADD},
    {"-", 5, OPERATION_SUBTRACT},  {"*", 6, OPERATION_MULTIPLY}, {"/", 6, OPERATION_DIVIDE},
    {"%", 6, OPERATION_REMAINDER},
};

static const struct binary_operator *take_operator(struct parser *parser, int above)
{
    for (size_t i = 0; i < LENGTH_OF(operators); i++)
        if (operators[i].precedence > above && take(parser, operators[i].token))
            return &operators[i];
    return NULL;
}

static int parse_binary(struct parser *parser, int above)
{
    int left = parse_signed(parser);
    for (const struct binary_operator *found;
         left >= 0 && (found = take_operator(parser, above));) {
        int right = parse_binary(parser, found->precedence);
        TRY(right);
        left = add_step(parser, (struct step){found->operation, {left, right}});
    }
    return left;
}

static int parse_choice(struct parser *parser)
{
    if (++parser->depth > FORMULA_DEEPEST)
        return FAIL(parser->error, E2BIG, "the formula nests deeper than %d", FORMULA_DEEPEST);
    int result = parse_binary(parser, 0);
    if (result >= 0 && take(parser, "if")) {
        int condition = parse_binary(parser, 0);
        TRY(condition);
        TRY(expect(parser, "else"));
        int otherwise = parse_choice(parser);
        TRY(otherwise);
        result = add_step(parser, (struct step){OPERATION_CHOOSE, {result, otherwise, condition}});
    }
    parser->depth--;
    return result;
}

int formula_parse(step_list *steps, const char *text, const struct name_test *names,
                  struct intern *storage, tly_error *error)
{
    if (strnlen(text, FORMULA_LONGEST + 1) > FORMULA_LONGEST)
        return FAIL(error, E2BIG, "a formula may have at most %d bytes", FORMULA_LONGEST);
    struct parser parser = {text, text, steps, names, storage, error};
    int result = parse_choice(&parser);
    parser.at += strspn(parser.at, WHITE_SPACE);
    return result >= 0 && *parser.at ? fail_expecting(&parser, "an operator") : result;
}
