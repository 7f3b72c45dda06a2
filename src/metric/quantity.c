#include "metric/quantity.h"

#include <math.h>

#define SMALL_STEP 1e-3
#define FEW_DRAWS 1.08 /* Student's t for that many, over the normal's 1.96 */

struct quantity quantity_exactly(double value)
{
    return (struct quantity){TLY_COUNTED,      NULL, value, value, value, .coverage = 1,
                             .has_draws = true};
}

static struct quantity unbounded(struct quantity quantity)
{
    quantity.low = -INFINITY;
    quantity.high = INFINITY;
    quantity.has_draws = false;
    return quantity;
}

struct quantity quantity_of_row(const struct row *row, bool is_in_group)
{
    /* Catalogs' formulas expect these in seconds. */
    bool is_time = row->meaning >= EVENT_ELAPSED_TIME && row->meaning <= EVENT_SYSTEM_TIME;
    double factor = is_time ? 1e-9 : 1;
    struct quantity quantity = quantity_exactly(row_value(row) * factor);
    quantity.status = row->count.status;
    quantity.reason = row->count.reason;
    quantity.is_user_only = row->is_user_only;
    if (quantity.status != TLY_ESTIMATED)
        return quantity;
    quantity.coverage = row->count.coverage;
    quantity.low = factor * row_low(row);
    quantity.high = factor * row_high(row);
    quantity.has_draws = is_in_group && row->draws[0] != 0;
    for (int i = 0; i < ERROR_DRAWS; i++)
        quantity.draws[i] = quantity.value * row->draws[i];
    return quantity;
}

static double compute(enum operation operation, double a, double b)
{
    switch (operation) {
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a == 0 || b == 0 ? 0 : a * b; /* also of an infinite bound */
    case OPERATION_DIVIDE:
        return a / b;
    case OPERATION_REMAINDER:
        return fmod(trunc(a), trunc(b));
    case OPERATION_LESS:
        return a < b;
    case OPERATION_GREATER:
        return a > b;
    case OPERATION_AND:
        return a != 0 && b != 0;
    case OPERATION_OR:
        return a != 0 || b != 0;
    case OPERATION_XOR:
        return (a != 0) != (b != 0);
    case OPERATION_MIN:
        return MIN(a, b);
    default:
        return MAX(a, b);
    }
}

/* `result` takes the worse status, its reason, and the lesser coverage. */
static struct quantity inherit(struct quantity result, const struct quantity *other)
{
    tly_status worse = status_worse(result.status, other->status);
    if (worse != result.status || !result.reason)
        result.reason = other->reason;
    result.status = worse;
    result.coverage = MIN(result.coverage, other->coverage);
    result.is_user_only |= other->is_user_only;
    return result;
}

static struct quantity without_value(const char *reason)
{
    return (struct quantity){TLY_NOT_COUNTED, reason};
}

static bool may_be_zero(const struct quantity *quantity)
{
    return quantity->low <= 0 && quantity->high >= 0;
}

static bool is_smooth(enum operation operation)
{
    return operation == OPERATION_ADD || operation == OPERATION_SUBTRACT ||
           operation == OPERATION_MULTIPLY || operation == OPERATION_DIVIDE;
}

/* Estimates that were seen at the same times err together, and in a ratio most of that cancels. */
static void narrow(struct quantity *result, enum operation operation, const struct quantity *a,
                   const struct quantity *b)
{
    bool are_estimates = a->status == TLY_ESTIMATED && b->status == TLY_ESTIMATED;
    bool ran_apart = are_estimates && fabs(a->coverage - b->coverage) > a->coverage / 100;
    result->has_draws = a->has_draws && b->has_draws && is_smooth(operation) && !ran_apart;
    double squares = 0;
    for (int i = 0; i < ERROR_DRAWS && result->has_draws; i++) {
        /* The slope alone: a whole draw could take a divisor past 0. */
        double moved = compute(operation, a->value + SMALL_STEP * a->draws[i],
                               b->value + SMALL_STEP * b->draws[i]);
        result->draws[i] = (moved - result->value) / SMALL_STEP;
        squares += result->draws[i] * result->draws[i];
    }
    if (!result->has_draws || !are_estimates)
        return;
    double half = FEW_DRAWS * sqrt(squares / ERROR_DRAWS);
    /* What the slope leaves out: a quotient's error grows as the divisor falls. */
    if (operation == OPERATION_DIVIDE)
        half *= fabs(b->value) / MIN(fabs(b->low), fabs(b->high));
    result->low = fmax(result->low, result->value - half);
    result->high = fmin(result->high, result->value + half);
}

/* Each operation is monotonic between the corners, but for a remainder and a divisor near 0. */
static struct quantity combine(enum operation operation, const struct quantity *a,
                               const struct quantity *b)
{
    struct quantity result = inherit(*a, b);
    if (!status_has_value(result.status))
        return result;
    bool divides = operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER;
    if (divides && (operation == OPERATION_DIVIDE ? b->value : trunc(b->value)) == 0)
        return without_value("its formula divides by a value that was 0");
    result.low = result.high = result.value = compute(operation, a->value, b->value);
    if (!isfinite(result.value))
        return without_value("its formula gives a number too large to hold");
    if ((divides && may_be_zero(b)) ||
        (operation == OPERATION_REMAINDER && result.status == TLY_ESTIMATED))
        return unbounded(result);
    for (int corner = 0; corner < 4; corner++) {
        double bound =
            compute(operation, corner & 1 ? a->high : a->low, corner & 2 ? b->high : b->low);
        result.low = fmin(result.low, bound);
        result.high = fmax(result.high, bound);
    }
    narrow(&result, operation, a, b);
    return result;
}

static struct quantity choose(const struct quantity *first, const struct quantity *second,
                              const struct quantity *condition)
{
    if (!status_has_value(condition->status))
        return *condition;
    const struct quantity *other = condition->value != 0 ? second : first;
    struct quantity result = inherit(condition->value != 0 ? *first : *second, condition);
    if (condition->low == condition->high || !may_be_zero(condition))
        return result;
    if (!status_has_value(other->status))
        return unbounded(result);
    result.has_draws = false;
    result.low = MIN(result.low, other->low);
    result.high = MAX(result.high, other->high);
    return result;
}

struct quantity quantity_of_step(const struct step *step, const struct quantity *earlier)
{
    if (step->operation == OPERATION_NUMBER)
        return quantity_exactly(step->number);
    const struct quantity *a = &earlier[step->operands[0]], *b = &earlier[step->operands[1]];
    if (step->operation == OPERATION_CHOOSE)
        return choose(a, b, &earlier[step->operands[2]]);
    return combine(step->operation, a, b);
}
