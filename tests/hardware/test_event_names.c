/* Names and metrics on a real PMU driver. */
#include "support/test.h"

#include "support/command.h"

#include <math.h>
#include <string.h>

TEST(everything_that_list_calls_available_opens)
{
    test_need_guest();
    /* Tracepoints close slowly and POWER has a thousand vendor events, so those are sampled. */
    struct outcome names = test_shell(
        "tallyho list --available --json | grep '^{\"event\"' | awk -F'\"' "
        "'/\"tracepoint\"/ ? !tracepoints++ : /\"vendor\"/ ? vendor++ %% 16 == 0 : 1 { print $4 }'"
        " | tr '\\n' , | sed 's/,$//'");
    assert_contains(names.output, "instructions");
    struct json_rows rows = test_stat("-e '%s' -- true", names.output);
    assert_true(rows.count > 20);
    for (const struct json_row *row = rows.items; row < rows.items + rows.count; row++)
        if (!strcmp(row->status, "unsupported") || !strcmp(row->status, "denied"))
            fail_msg("%s: %s", row->event, row->reason);
}

TEST(a_cpu_that_no_table_knows_loses_only_its_vendor_names)
{
    if (!test_is_in_guest("arm64-max"))
        SKIP("it needs the guest whose CPU libpfm4 does not know");
    struct json_rows rows =
        test_stat("-e instructions:u,inst_retired:u,r8:u,cpu/event=8/u,arm_ac57::INST_RETIRED -- "
                  "known_length");
    for (int i = 0; i < 4; i++) {
        assert_string_equal(rows.items[i].status, "counted");
        assert_true(rows.items[i].value > 0 && rows.items[i].value == rows.items[0].value);
    }
    assert_string_equal(rows.items[4].status, "unsupported");
    assert_contains(rows.items[4].reason, "not this machine's");
}

TEST(a_vendor_name_counts_what_the_portable_one_does)
{
    if (!test_is_in_guest("arm64") || test_is_in_guest("arm64-max"))
        SKIP("it needs the Cortex-A57 guest");
    struct json_rows rows = test_stat("-e instructions:u,arm_ac57::INST_RETIRED:u -- known_length");
    assert_true(rows.items[0].value > 0 && rows.items[1].value == rows.items[0].value);
}

TEST(power_s_vendor_names_encode)
{
    if (!test_is_in_guest("ppc64le"))
        SKIP("only POWER's build of libpfm4 has its tables");
    assert_contains(test_shell("tallyho encode PM_DATA_FROM_L2MISS").output, "config   0x200fe\n");
}

TEST(a_metric_s_events_run_together_while_others_are_multiplexed)
{
    if (!test_is_in_guest("arm64"))
        SKIP("it needs the guest whose cycles equal its instructions");
    struct outcome outcome =
        test_shell("tallyho stat --json -e r11,r11,r11,r11,r11,r11,r11,r11 -M ipc -- "
                   "sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done'");
    struct json_rows rows = test_rows(outcome);
    const struct json_row *ipc = &rows.items[rows.count - 1];
    assert_contains(outcome.output, "{\"metric\":\"ipc\"");
    assert_string_equal(ipc->status, "estimated");
    assert_true(fabs(ipc->value - 1) < 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_that_list_calls_available_opens),
        cmocka_unit_test(a_cpu_that_no_table_knows_loses_only_its_vendor_names),
        cmocka_unit_test(a_vendor_name_counts_what_the_portable_one_does),
        cmocka_unit_test(power_s_vendor_names_encode),
        cmocka_unit_test(a_metric_s_events_run_together_while_others_are_multiplexed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
