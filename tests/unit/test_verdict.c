#include "support/test.h"

#include "base/random.h"
#include "base/scope.h"
#include "compare/shift.h"
#include "compare/verdict.h"
#include "render/compare/comparison.h"

#include <math.h>

static double uniform(uint64_t *seed)
{
    return (double)random_below(seed, 1 << 30) / (1 << 30);
}

TEST(the_estimate_is_the_median_of_all_means_of_two)
{
    uint64_t seed = 1;
    for (size_t count = 1; count < 30; count++) {
        double values[30], means[30 * 31 / 2];
        size_t pairs = 0;
        for (size_t i = 0; i < count; i++) {
            values[i] = (double)random_below(&seed, 20) - 8;
            for (size_t j = 0; j <= i; j++)
                means[pairs++] = (values[i] + values[j]) / 2;
        }
        struct shift shift = shift_of_pairs(values, count, RISK_OF_LAST_LOOK);
        assert_true(shift.estimate == median_of(means, pairs));
        assert_true(shift.low <= shift.estimate && shift.estimate <= shift.high);
        assert_int_equal(isfinite(shift.high) != 0, count >= ROUNDS_FOR_AN_INTERVAL);
    }
}

TEST(unpaired_values_are_shifted_by_their_differences)
{
    double from[] = {3, 1, 2, 5, 4, 6}, to[] = {16, 11, 13, 12, 15, 14};
    struct shift shift = shift_between(from, LENGTH_OF(from), to, LENGTH_OF(to), 0.05);
    assert_true(shift.estimate == 10 && shift.low == 7 && shift.high == 13);
}

/* Noise of a few percent, and one run in ten that is disturbed by up to a half. */
static double noisy(double value, uint64_t *seed)
{
    double usual = 1 + 0.04 * (uniform(seed) + uniform(seed));
    return value * usual * (random_below(seed, 10) ? 1 : 1 + uniform(seed) / 2);
}

static struct judgement stop_when_clear(double ratio, uint64_t seed)
{
    struct series a = {0}, b = {0};
    struct judgement judgement = {0};
    for (size_t round = 1; round <= 100 && !judgement.is_settled; round++) {
        assert_true(ARRAY_PUSH(&a.values, noisy(1, &seed)) &&
                    ARRAY_PUSH(&b.values, noisy(ratio, &seed)));
        double risk = round == 100 ? RISK_OF_LAST_LOOK : risk_of_look(round);
        if (risk > 0)
            assert_ok(judge(&judgement, &a, &b, &(struct verdict_rules){0.01, INFINITY, true}, risk,
                            &test_error));
    }
    array_free(&a.values);
    array_free(&b.values);
    return judgement;
}

TEST(intervals_stay_valid_when_stopping_early)
{
    int missed = 0, false_alarms = 0, found = 0;
    for (uint64_t trial = 0; trial < 400; trial++) {
        struct judgement same = stop_when_clear(1, 2 * trial),
                         slower = stop_when_clear(1.03, 2 * trial + 1);
        false_alarms += same.verdict == VERDICT_BETTER || same.verdict == VERDICT_WORSE;
        missed += slower.low > 1.03 || slower.high < 1.03;
        found += slower.verdict == VERDICT_WORSE;
        assert_int_not_equal(slower.verdict, VERDICT_BETTER);
    }
    assert_in_range(false_alarms, 0, 20);
    assert_in_range(missed, 0, 20);
    assert_in_range(found, 380, 400);
}

TEST(counts_of_zero_have_a_verdict)
{
    double zeros[12] = {0}, ones[12] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    struct series none = {.values = {zeros, 12}}, some = {.values = {ones, 12}};
    struct verdict_rules rules = {0.01, 0.05, true};
    struct judgement judgement;
    assert_ok(judge(&judgement, &none, &none, &rules, RISK_OF_LAST_LOOK, &test_error));
    assert_int_equal(judgement.verdict, VERDICT_SAME);
    assert_ok(judge(&judgement, &none, &some, &rules, RISK_OF_LAST_LOOK, &test_error));
    assert_true(judgement.verdict == VERDICT_WORSE && judgement.fails);
}

static void a_baseline_that_repeated_exactly_judges_a_few_runs_that_vary(void **state)
{
    (void)state;
    double saved[] = {1000, 1000}, now[] = {1101, 1102, 1103, 1104, 1105, 1106, 1107};
    struct series a = {.source = TLY_SOURCE_EXACT, .values = {saved, LENGTH_OF(saved)}};
    struct series b = {.source = TLY_SOURCE_EXACT, .values = {now, LENGTH_OF(now)}};
    struct verdict_rules rules = {.fail_above = INFINITY};
    struct judgement plain, gated;
    assert_ok(judge(&plain, &a, &b, &rules, RISK_OF_LAST_LOOK, &test_error));
    assert_true(!plain.fails && plain.low > 1.1 && plain.high < 1.11);
    rules.fail_above = 0.01;
    assert_ok(judge(&gated, &a, &b, &rules, RISK_OF_LAST_LOOK, &test_error));
    assert_true(gated.fails);
    assert_true(fabs(gated.high - gated.low - 2 * (plain.high - plain.low)) < 1e-9);
}

TEST(changes_are_written_without_exponents)
{
    static const struct {
        double ratio;
        const char *cell;
    } changes[] = {
        {1, "| +0.00% |"},
        {1.25, "| +25.00% |"},
        {1 + 36e-6, "| +0.0036% |"},
        {1 + 36e-7, "| +0.00036% |"},
        {1 - 36e-7, "| -0.00036% |"},
        {1 + 1e-9, "| +<0.0001% |"},
        {1 - 1e-9, "| -<0.0001% |"},
        {INFINITY, "| ? |"},
    };
    struct series series = {.event = "instructions", .unit = "", .missing = "no values"};
    struct candidate sides[] = {{.name = "a"}, {.name = "b", .series = {&series, 1}}};
    for (size_t i = 0; i < LENGTH_OF(changes); i++) {
        struct judgement judgement = {&series, &series, changes[i].ratio, NAN, NAN};
        char text[1024] = "";
        FILE *out = fmemopen(text, sizeof text - 1, "w");
        assert_non_null(out);
        result_list results[] = {{0}, {&(struct result){.judgements = {&judgement, 1}}, 1}};
        comparison_write_markdown(
            out, &(struct comparison){.candidates = {sides, 2}, .results = {results, 2}});
        assert_int_equal(fclose(out), 0);
        assert_contains(text, changes[i].cell);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_estimate_is_the_median_of_all_means_of_two),
        cmocka_unit_test(unpaired_values_are_shifted_by_their_differences),
        cmocka_unit_test(intervals_stay_valid_when_stopping_early),
        cmocka_unit_test(counts_of_zero_have_a_verdict),
        cmocka_unit_test(a_baseline_that_repeated_exactly_judges_a_few_runs_that_vary),
        cmocka_unit_test(changes_are_written_without_exponents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
