#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "scripted/kernel/replay.h"

#include <math.h>

/* Each column holds a level for 2 to 60 ms, with noise on top, and one level in ten is a burst. */
static void make_bursty(trace_rows *trace, uint64_t seed)
{
    uint64_t level[REPLAY_COLUMNS] = {0}, left[REPLAY_COLUMNS] = {0};
    for (uint64_t ms = 400 + random_below(&seed, 400); ms; ms--) {
        struct trace_row row;
        for (int i = 0; i < REPLAY_COLUMNS; i++) {
            if (!left[i]--) {
                left[i] = 2 + random_below(&seed, 58);
                level[i] = (1000 + random_below(&seed, 9000)) * (random_below(&seed, 10) ? 1 : 10);
            }
            row.counts[i] = level[i] + random_below(&seed, level[i] / 4);
        }
        assert_true(ARRAY_PUSH(trace, row));
    }
}

static void check_estimates(size_t event_count)
{
    double our_error = 0, kernel_error = 0, half_widths = 0;
    size_t contained = 0, estimates = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        AUTO(array_free) trace_rows trace = {0};
        make_bursty(&trace, seed);
        struct replayed results[REPLAY_MOST_EVENTS];
        replay(&trace, event_count, results);
        for (const struct replayed *each = results; each < results + event_count; each++) {
            assert_int_equal(each->ours.status, TLY_ESTIMATED);
            assert_true(each->ours.raw <= each->ours.low && each->ours.low < each->ours.high);
            contained +=
                (double)each->ours.low <= each->truth && each->truth <= (double)each->ours.high;
            our_error += fabs((double)each->ours.value / each->truth - 1);
            kernel_error += fabs(each->by_kernel / each->truth - 1);
            half_widths += (double)(each->ours.high - each->ours.low) / 2 / each->truth;
            estimates++;
        }
    }
    assert_true(contained * 10 >= estimates * 9);
    assert_true(our_error <= kernel_error / 2);
    assert_true(half_widths <= 4 * our_error);
}

TEST(twelve_events_have_honest_intervals_and_half_the_error)
{
    check_estimates(12);
}

TEST(twenty_four_events_have_honest_intervals_and_half_the_error)
{
    check_estimates(24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twelve_events_have_honest_intervals_and_half_the_error),
        cmocka_unit_test(twenty_four_events_have_honest_intervals_and_half_the_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
