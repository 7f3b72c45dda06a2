/* The C expressions in a tracepoint's format. */
#pragma once

#include "perfdata/tracepoint.h"

struct trace_value {
    uint64_t number;
    const char *text; /* NULL for a number */
    int length;
};

/* Set the first three fields, and zero the rest. */
struct trace_parser {
    const struct tracepoint_layout *layout;
    struct cursor raw;
    const char *at;
    bool has_failed;
    int depth;
    char flags[256]; /* holds the last list of flags */
};

/* Steps over the token, and white space before it, if it comes next. */
bool trace_take(struct trace_parser *parser, const char *token);
/* Evaluates the next expression. A string keeps its escapes. */
struct trace_value trace_evaluate(struct trace_parser *parser);
struct trace_value trace_field_value(const struct tracepoint_field *field, struct cursor raw);
