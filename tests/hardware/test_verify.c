#include "support/command.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

static double member(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    assert_non_null(found);
    return strtod(found + strlen(key), NULL);
}

static const char *step(int turns)
{
    struct outcome outcome =
        test_shell("tallyho verify --step -r 2 --json -- atomic_turns %04d", turns);
    assert_int_equal(outcome.status, 0);
    return outcome.output;
}

TEST(the_stepper_gets_through_atomic_instructions)
{
    test_need_guest();
    long added = member(step(202), "\"exact\":") - member(step(101), "\"exact\":");
    assert_true(added > 0);
    assert_int_equal(added % 101, 0);
}

TEST(verify_finds_no_error_in_an_exact_pmu)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only the arm64 guests' PMU is known to be exact");
    const char *line = step(100);
    assert_true(member(line, "\"value\":") == member(line, "\"exact\":"));
    assert_true(member(line, "\"min\":") == member(line, "\"max\":"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stepper_gets_through_atomic_instructions),
        cmocka_unit_test(verify_finds_no_error_in_an_exact_pmu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
