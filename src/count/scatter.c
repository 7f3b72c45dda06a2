#include "count/scatter.h"

/* Changing turns takes a little of the target's time, which no turn sees. */
#define DISTURBANCE 0.001

void scatter_add_turn(struct turn_history *history, const struct reading *now)
{
    uint64_t passed_ns = now->enabled_ns - MIN(now->enabled_ns, history->looked_ns);
    history->looked_ns = now->enabled_ns;
    if (now->running_ns <= history->seen.running_ns || now->raw < history->seen.raw)
        return;
    struct reading turn = {.raw = now->raw - history->seen.raw,
                           .running_ns = now->running_ns - history->seen.running_ns};
    /* The moments between the last reading and the change are booked with the next turn. */
    if (2 * turn.running_ns < passed_ns)
        return;
    struct reading previous = history->previous;
    history->seen = *now;
    history->previous = turn;
    if (!previous.running_ns)
        return;
    double rate = (double)now->raw / (double)now->running_ns;
    double difference = (double)turn.raw - (double)previous.raw -
                        rate * ((double)turn.running_ns - (double)previous.running_ns);
    history->scatter.squares += difference * difference / 2;
    history->scatter.differences++;
}

/* Student's t at 97.5%, to within 6%. */
static double t_quantile(double freedom)
{
    return 1.96 + (2.37 + (2.82 + 5.55 / freedom) / freedom) / freedom;
}

void scatter_bound(const struct turn_history *history, const struct scatter *before,
                   tly_count *count)
{
    double differences = (double)(history->scatter.differences - before->differences);
    if (count->status != TLY_ESTIMATED || differences < 1)
        return;
    /* There is one more turn than there are differences. An event that was never seen may still
     * have happened. */
    double squares = MAX(1, (history->scatter.squares - before->squares) * (1 + 1 / differences));
    double value = (double)count->value, share = count->coverage, unseen = value * DISTURBANCE;
    double variance = squares * (1 - share) / (share * share) + unseen * unseen;
    double half = t_quantile(MAX(1, differences * 2 / 3)) * __builtin_sqrt(variance);
    count->low = value - half > (double)count->raw ? (uint64_t)(value - half) : count->raw;
    count->high = value + half < 0x1p64 ? (uint64_t)(value + half) + 1 : UINT64_MAX;
}
