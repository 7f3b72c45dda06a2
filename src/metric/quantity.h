/* Arithmetic on values that carry a status and a confidence interval. */
#pragma once

#include "count/result/row.h"
#include "metric/formula.h"

struct quantity {
    tly_status status;
    const char *reason;
    /* If the status has a value. The bounds are infinite if the inputs' leave it open. */
    double value, low, high;
    double coverage;
    bool is_user_only;
    /* As in a row, but in the value's unit. Those of an exact figure are known, and 0. */
    bool has_draws;
    double draws[ERROR_DRAWS];
};

struct quantity quantity_exactly(double value);
/* `is_in_group` if the formula's other estimates were meant to be on the counters with this one. */
struct quantity quantity_of_row(const struct row *row, bool is_in_group);

/* The result of a step that is not an event, from the results of the steps before it. */
struct quantity quantity_of_step(const struct step *step, const struct quantity *earlier);
