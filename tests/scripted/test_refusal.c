/* Causes of a refusal that the test machine doesn't have. */
#include "event/refusal.h"
#include "scripted/kernel/script.h"
#include "support/test.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <unistd.h>

static const struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE};
static tly_error why;

static tly_status explain(const struct perf_event_attr *attr, int code)
{
    return event_explain_refusal(attr, 0, -1, -code, &why);
}

TEST(a_missing_pmu_is_the_cause_whatever_the_error)
{
    script_file("/sys/bus/event_source/devices/software/type", "1");
    const int codes[] = {ENOENT, EACCES, EOPNOTSUPP};
    for (size_t i = 0; i < LENGTH_OF(codes); i++) {
        assert_int_equal(explain(&cycles, codes[i]), TLY_UNSUPPORTED);
        assert_contains(why.message, "no PMU");
        assert_int_equal(why.code, -codes[i]);
    }
}

TEST(a_pmu_of_any_name_is_found)
{
    script_core_pmu("armv8_cortex_a72", 8, "0-1");
    assert_int_equal(explain(&cycles, ENOENT), TLY_UNSUPPORTED);
    assert_contains(why.message, "no such event");
}

TEST(each_cause_has_its_status_and_words)
{
    static const struct {
        struct perf_event_attr attr;
        int code;
        tly_status status;
        const char *words;
    } cases[] = {
        {{0}, EMFILE, TLY_NOT_COUNTED, "open files"},
        {{0}, EBUSY, TLY_NOT_COUNTED, "another program"},
        {{0}, ESRCH, TLY_NOT_COUNTED, "has ended"},
        {{0}, ENOSYS, TLY_UNSUPPORTED, "no perf_event_open"},
        {{0}, EIO, TLY_UNSUPPORTED, "Input/output error"},
        {{.precise_ip = 2}, EOPNOTSUPP, TLY_UNSUPPORTED, "precision"},
        {{.sample_freq = 5001, .freq = 1}, EINVAL, TLY_UNSUPPORTED, "max_sample_rate"},
        {{.sample_freq = 5000, .freq = 1}, EINVAL, TLY_UNSUPPORTED, "as it was asked for"},
        {{.type = PERF_TYPE_BREAKPOINT}, ENOSPC, TLY_NOT_COUNTED, "breakpoints are in use"},
        {{.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_R},
         EINVAL,
         TLY_UNSUPPORTED,
         "of that kind"},
    };
    script_core_pmu("cpu", 4, NULL);
    script_file("/proc/sys/kernel/perf_event_max_sample_rate", "5000");
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        assert_int_equal(explain(&cases[i].attr, cases[i].code), cases[i].status);
        assert_contains(why.message, cases[i].words);
    }
}

TEST(an_offline_cpu_is_named)
{
    script_core_pmu("cpu", 4, NULL);
    assert_int_equal(event_explain_refusal(&cycles, -1, 5, -ENODEV, &why), TLY_UNSUPPORTED);
    assert_contains(why.message, "CPU 5 is offline");
}

static int know_no_event(struct scripted_event *event)
{
    (void)event;
    return -ENOENT;
}

TEST(a_cgroup_that_perf_event_does_not_cover_is_told_from_an_unknown_event)
{
    script_core_pmu("cpu", 4, NULL);
    event_explain_refusal(&cycles, -1, 0, -ENOENT, &why);
    assert_contains(why.hint, "cgroup.subtree_control");
    script.on_open = know_no_event;
    event_explain_refusal(&cycles, -1, 0, -ENOENT, &why);
    assert_contains(why.message, "no such event");
}

static int deny_other_tasks(struct scripted_event *event)
{
    return event->tid > 0 ? -EACCES : 0;
}

static int deny_all(struct scripted_event *event)
{
    (void)event;
    return -EACCES;
}

/* Of a process that this user, or another, owns. */
static void explain_denial(bool is_ours, int code)
{
    const struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    char status[32];
    snprintf(status, sizeof status, "Uid:\t%u\n", getuid() + !is_ours);
    script_file("/proc/77/status", status);
    assert_int_equal(event_explain_refusal(&faults, 77, -1, -code, &why), TLY_DENIED);
}

TEST(another_users_process_needs_a_capability_that_this_kernel_has)
{
    script_unprivileged(2);
    explain_denial(false, EACCES);
    assert_contains(why.message, "another user");
    assert_contains(why.hint, "CAP_PERFMON");
    script_file("/proc/sys/kernel/cap_last_cap", "37\n");
    explain_denial(false, EACCES);
    assert_string_equal(why.hint, "run as that user, or run as root");
}

TEST(a_hidden_process_is_told_from_a_security_module)
{
    script_unprivileged(2);
    script.on_open = deny_other_tasks;
    explain_denial(true, EACCES);
    assert_contains(why.message, "undumpable");
    script.on_open = deny_all;
    explain_denial(true, EACCES);
    assert_contains(why.message, "security module");
    explain_denial(true, EPERM);
    assert_contains(why.message, "needs privilege");
}

TEST(root_is_told_of_a_security_module_and_not_of_privilege)
{
    script_file("/proc/thread-self/status", "CapEff:\t000001ffffffffff\n");
    explain_denial(false, EACCES);
    assert_contains(why.message, "security module");
}

TEST(capabilities_in_a_user_namespace_do_not_count)
{
    script_file("/proc/thread-self/status", "CapEff:\t000001ffffffffff\n");
    script_file("/proc/self/uid_map", "0 1000 1\n");
    script.on_open = deny_other_tasks;
    explain_denial(true, EACCES);
    assert_contains(why.message, "outside this user namespace");
    explain_denial(false, EACCES);
    assert_contains(why.hint, "outside this user namespace");
    assert_int_equal(explain(&(struct perf_event_attr){PERF_TYPE_SOFTWARE}, EACCES), TLY_DENIED);
    assert_string_equal(why.hint, "run 'sudo sysctl kernel.perf_event_paranoid=1' on the host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_missing_pmu_is_the_cause_whatever_the_error, script_reset),
        cmocka_unit_test_setup(a_pmu_of_any_name_is_found, script_reset),
        cmocka_unit_test_setup(each_cause_has_its_status_and_words, script_reset),
        cmocka_unit_test_setup(an_offline_cpu_is_named, script_reset),
        cmocka_unit_test_setup(
            a_cgroup_that_perf_event_does_not_cover_is_told_from_an_unknown_event, script_reset),
        cmocka_unit_test_setup(another_users_process_needs_a_capability_that_this_kernel_has,
                               script_reset),
        cmocka_unit_test_setup(a_hidden_process_is_told_from_a_security_module, script_reset),
        cmocka_unit_test_setup(root_is_told_of_a_security_module_and_not_of_privilege,
                               script_reset),
        cmocka_unit_test_setup(capabilities_in_a_user_namespace_do_not_count, script_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
