#include "support/command.h"
#include "support/test.h"

#include <string.h>

TEST(the_instruction_counter_is_proved_on_a_known_loop)
{
    test_need_guest();
    struct outcome outcome = test_shell("tallyho doctor --json");
    assert_contains(outcome.output, "\"instructions\",\"kind\":\"proof\",\"status\":\"ok\"");
    if (test_is_in_guest("arm64"))
        assert_contains(outcome.output, "6 counters");
}

TEST(a_cpu_that_no_table_knows_loses_only_its_vendor_names)
{
    test_need_guest();
    const char *output = test_shell("tallyho doctor").output;
    assert_contains(output, "hardware events      ok");
    assert_contains(output, test_is_in_guest("arm64-max") ? "vendor event names   unsupported"
                                                          : "vendor event names   ok");
}

TEST(debians_paranoid_level_is_given_one_fix)
{
    test_need_guest();
    assert_int_equal(test_shell("sysctl -w kernel.perf_event_paranoid=3").status, 0);
    struct outcome outcome = test_shell_unprivileged("tallyho doctor");
    assert_int_equal(test_shell("sysctl -w kernel.perf_event_paranoid=2").status, 0);
    assert_int_equal(outcome.status, 0);
    const char *fix = strstr(outcome.output, "kernel.perf_event_paranoid=2");
    assert_non_null(fix);
    assert_null(strstr(fix + 1, "kernel.perf_event_paranoid="));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_instruction_counter_is_proved_on_a_known_loop),
        cmocka_unit_test(a_cpu_that_no_table_knows_loses_only_its_vendor_names),
        cmocka_unit_test(debians_paranoid_level_is_given_one_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
