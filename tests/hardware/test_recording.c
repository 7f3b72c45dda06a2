/* Recording on a real PMU driver, on each architecture, and across the whole system. */
#include "os/arch/known_loop.h"
#include "support/command.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <tallyho.h>

static void need_arm64_guest(void)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only the arm64 guest's cycles are exact");
}

static void count_sample(const tly_sample *sample, void *cycles)
{
    *(uint64_t *)cycles += sample->period;
}

TEST(cycles_overflow_once_a_period)
{
    need_arm64_guest();
    tly_sampler *sampler;
    tly_sampler_options options = {sizeof options, .period = 100000};
    assert_ok(tly_sampler_open(&sampler, "cycles:u", &options, &test_error));
    assert_ok(tly_sampler_start(sampler, &test_error));
    known_loop(10025000);
    assert_ok(tly_sampler_stop(sampler, &test_error));
    uint64_t cycles = 0, expected = 10025000ULL * KNOWN_LOOP_INSTRUCTIONS / options.period;
    assert_int_equal(tly_sampler_drain(sampler, count_sample, &cycles), expected);
    assert_int_equal(cycles, expected * options.period);
    assert_ok(tly_sampler_close(sampler));
}

/* Returns the summary, and then the folded stacks. */
static const char *record(const char *arguments)
{
    const char *path = test_scratch("perf.data");
    struct outcome outcome = test_shell(
        "tallyho record -o %s %s && tallyho report -i %s --format folded", path, arguments, path);
    if (outcome.status)
        fail_msg("%s", outcome.output);
    return outcome.output;
}

static double whole_percent(const char *summary)
{
    assert_contains(summary, "% whole");
    return strtod(strstr(summary, "stacks: ") + strlen("stacks: "), NULL);
}

TEST(cycles_are_the_default_and_their_stacks_are_whole)
{
    need_arm64_guest();
    const char *output = record("-- stack_shapes busy 2 0.04");
    assert_contains(output, "  cycles: ");
    assert_contains(output, ";spin;read_clock");
    if (whole_percent(output) < 90)
        fail_msg("%s", output);
}

TEST(stacks_pass_through_threads_signals_and_odd_frames)
{
    test_need_guest();
#define FAULTS "-e page-faults:u -c 7 --block -- stack_shapes "
    assert_contains(record(FAULTS "nested"), ";thread_main;outer;middle;inner");
    if (!test_is_in_guest("arm64"))
        return; /* POWER follows the chain of frames, which leaves out leaves */
    assert_contains(record(FAULTS "signal"), ";main;interrupted;");
    assert_contains(record(FAULTS "realigned"), ";main;realigned;inner;touch");
    assert_contains(record(FAULTS "generated </dev/null"), ";main;generated;");
}

TEST(the_whole_system_and_a_cgroup_can_be_recorded)
{
    test_need_guest();
    const char *output = record("-e cpu-clock -a -- stack_shapes busy 1 0.02");
    assert_contains(output, ";spin");
    assert_contains(output, " 0 lost");
    assert_int_equal(test_shell("mkdir /sys/fs/cgroup/recorded").status, 0);
    output = record("-e cpu-clock -G recorded -- sh -c 'stack_shapes huge; "
                    "echo $$ >/sys/fs/cgroup/recorded/cgroup.procs; stack_shapes busy 1 0.02'");
    assert_contains(output, ";spin");
    assert_null(strstr(output, ";huge"));
}

TEST(a_hidden_caller_is_not_taken_from_a_call_that_has_returned)
{
    if (!test_is_in_guest("arm64"))
        SKIP("only arm64 hides callers");
    struct outcome outcome = test_shell(
        "sleep 5 | sh -c 'echo $$; exec stale_frames' | { read pid; read ready; "
        "tallyho stacks -p $pid; } | grep -oE '^[0-9]+ thread|(wait|call|leave)_[a-z_]+' | xargs");
    assert_contains(outcome.output, "12 thread wait_in_array call_after_others");
    assert_contains(outcome.output, "12 thread wait_in_aligned_frame call_aligned_frame");
    assert_null(strstr(outcome.output, "call_deeper"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_overflow_once_a_period),
        cmocka_unit_test(cycles_are_the_default_and_their_stacks_are_whole),
        cmocka_unit_test(stacks_pass_through_threads_signals_and_odd_frames),
        cmocka_unit_test(the_whole_system_and_a_cgroup_can_be_recorded),
        cmocka_unit_test(a_hidden_caller_is_not_taken_from_a_call_that_has_returned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
