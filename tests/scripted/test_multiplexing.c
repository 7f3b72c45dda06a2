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

/* The second of each pair of columns then keeps near a third of the first. */
static void correlate(trace_rows *trace)
{
    ARRAY_EACH (row, trace)
        for (int i = 1; i < REPLAY_COLUMNS; i += 2)
            row->counts[i] = row->counts[i - 1] / 3 + row->counts[i] / 50;
}

/* Means, as shares of the truth. */
struct score {
    double error, kernel_error, half_width;
};

/* Also checks that nine intervals in ten hold the truth. */
static struct score score_of(const char *way, size_t event_count, bool is_correlated)
{
    enum {
        SEEDS = 20
    };
    AUTO(array_free) replayed_list results = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        AUTO(array_free) trace_rows trace = {0};
        make_bursty(&trace, seed);
        if (is_correlated)
            correlate(&trace);
        replay(&trace, event_count, way, &results);
    }
    assert_true(results.count >= SEEDS * event_count / 2);
    struct score score = {0};
    size_t contained = 0;
    ARRAY_EACH (each, &results) {
        double whole = each->truth * (double)results.count;
        contained += each->low <= each->truth && each->truth <= each->high;
        score.error += fabs(each->value - each->truth) / whole;
        score.kernel_error += fabs(each->by_kernel - each->truth) / whole;
        score.half_width += (each->high - each->low) / 2 / whole;
    }
    assert_in_range(contained * 100 / results.count, 90, 100);
    return score;
}

TEST(our_time_slices_have_honest_intervals_and_half_the_error)
{
    for (size_t event_count = 12; event_count <= 24; event_count += 12) {
        struct score score = score_of("own", event_count, false);
        assert_true(score.error <= score.kernel_error / 2);
        assert_true(score.half_width <= 4 * score.error);
    }
}

TEST(each_interval_of_a_run_has_honest_bounds)
{
    struct score score = score_of("intervals", 12, false);
    assert_true(score.half_width <= 5 * score.error);
}

TEST(the_kernel_s_time_slices_have_honest_intervals)
{
    struct score score = score_of("kernel", 12, false);
    assert_true(score.half_width <= 8 * score.error);
    score_of("kernel", 24, false);
}

TEST(counters_that_are_taken_half_way_leave_honest_intervals)
{
    assert_true(score_of("taken", 4, false).half_width < 1);
}

TEST(a_session_s_interval_narrows_if_it_is_read_often)
{
    assert_true(3 * score_of("session", 12, false).half_width <
                score_of("once", 12, false).half_width);
}

TEST(a_region_s_calls_give_it_an_honest_interval)
{
    struct score score = score_of("region", 12, false);
    assert_true(score.half_width <= 8 * score.error);
}

TEST(a_ratio_of_events_that_err_together_is_tighter_than_either)
{
    assert_true(2 * score_of("ratios", 12, true).half_width < score_of("own", 12, true).half_width);
    score_of("ratios", 24, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_time_slices_have_honest_intervals_and_half_the_error),
        cmocka_unit_test(each_interval_of_a_run_has_honest_bounds),
        cmocka_unit_test(the_kernel_s_time_slices_have_honest_intervals),
        cmocka_unit_test(counters_that_are_taken_half_way_leave_honest_intervals),
        cmocka_unit_test(a_session_s_interval_narrows_if_it_is_read_often),
        cmocka_unit_test(a_region_s_calls_give_it_an_honest_interval),
        cmocka_unit_test(a_ratio_of_events_that_err_together_is_tighter_than_either),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
