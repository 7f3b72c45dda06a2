/* Arithmetic on numbers that know how far they can be trusted. */
#pragma once

#include "count/row.h"
#include "metric/formula.h"

struct quantity {
    tly_status status;
    const char *reason;
    /* If the status has a value. The bounds hold whenever the inputs' do; they are infinite if an
     * input has none. */
    double value, low, high;
    double coverage;
    bool is_user_only;
};

struct quantity quantity_exactly(double value);
struct quantity quantity_of_row(const struct row *row);

/* The result of a step that has operands, from the results of the steps before it. */
struct quantity quantity_of_step(const struct step *step, const struct quantity *earlier);
