/* A metric's formula over the rows of saved counts, so that it can be worked out again from their
 * sums. It needs neither a catalog nor the machine that counted. */
#pragma once

#include "metric/quantity.h"

struct json_object;

/* The events that a file has totals of, under all their spellings. A zeroed one is empty. */
struct saved_events {
    struct intern spellings;
    ARRAY(const char *) names; /* by a spelling's number */
};

/* `name` must outlive the events. False if memory ran out. */
bool saved_events_add(struct saved_events *events, const char *name);
void saved_events_free(struct saved_events *events);

/* How a header spells an operation that has operands. */
const char *saved_formula_symbol(enum operation operation);

/* The last step gives the metric. One that has a name is an event's row, and its `event` tells
 * apart the rows of that name. Both of these leave `steps` empty if they find no formula, and fail
 * only if memory runs out. The first takes a member of the header's "formulas". */
int saved_formula_read(step_list *steps, struct json_object *saved, struct intern *strings);
/* For a file with no formulas, that of a built-in metric of this name on that CPU, or else the name
 * itself. The user may have meant another by it, so check the result against the file. */
int saved_formula_of_name(step_list *steps, const char *metric, const char *cpu,
                          const struct saved_events *events, struct intern *strings);

/* False if there is no such row. */
typedef bool saved_row_finder(const char *event, size_t repeat, struct row *row, void *context);
int saved_formula_compute(const step_list *steps, saved_row_finder *find, void *context,
                          struct quantity *result);
