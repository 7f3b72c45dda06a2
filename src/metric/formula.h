/* The language of metrics: that of perf's MetricExpr, with quoted names added. */
#pragma once

#include "base/intern.h"

enum operation {
    OPERATION_NUMBER,
    /* These have a name. Binding leaves none but OPERATION_NAME, for an event. */
    OPERATION_NAME,
    OPERATION_LITERAL, /* #name */
    OPERATION_HAS_EVENT,
    OPERATION_SOURCE_COUNT,
    OPERATION_IS_CPU, /* strcmp_cpuid_str */
    /* These have two operands. */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_REMAINDER,
    OPERATION_LESS,
    OPERATION_GREATER,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_MIN,
    OPERATION_MAX,
    OPERATION_CHOOSE, /* operands[0] if operands[2] else operands[1] */
};

struct step {
    enum operation operation;
    int operands[3]; /* indexes of earlier steps */
    double number;
    const char *name; /* an event's is in the resolver's spelling */
    size_t event;     /* once bound, its index in the list of events */
};

typedef ARRAY(struct step) step_list;

enum {
    FORMULA_LONGEST = 16384,
    FORMULA_DEEPEST = 100
};

/* Tells the hyphen of page-faults from a minus sign. */
struct name_test {
    bool (*is_known)(const char *name, void *context);
    void *context;
};

/* Appends the steps, and returns the index of the result's. Without `names`, a hyphen in a name
 * must be escaped. */
int formula_parse(step_list *steps, const char *text, const struct name_test *names,
                  struct intern *storage, tly_error *error);
