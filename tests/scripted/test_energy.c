/* Whole runs with energy metrics, on a two-socket server whose power PMU answers as Linux's. */
#include "support/test.h"

#include "base/scope.h"
#include "event/pmu.h"
#include "measure/measure.h"
#include "os/proc/sysfs.h"
#include "scripted/kernel/script.h"

#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <string.h>

enum {
    POWER_TYPE = 40,
    PACKAGE = 2,
    MEMORY = 3
};

static bool is_privileged;
static struct measure_request request;
static row_list totals;
static struct intern strings;

static int open_as_rapl(struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type != POWER_TYPE)
        return 0;
    if (!is_privileged)
        return -EACCES;
    bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                    attr->exclude_idle || attr->exclude_host || attr->exclude_guest;
    bool is_domain = attr->config == PACKAGE || attr->config == MEMORY;
    return event->cpu < 0 || event->tid != -1 || excludes || attr->sample_period || !is_domain
               ? -EINVAL
               : 0;
}

/* The first socket's package uses 30 J and its memory 3. The second uses half as much. */
static int use_energy(struct scripted_event *event, unsigned long action, uintptr_t argument)
{
    (void)argument;
    ARRAY_EACH (each, &script.events) {
        struct scripted_event *member = *each;
        if (action != PERF_EVENT_IOC_ENABLE || member->leader != event)
            continue;
        member->enabled_ns = member->running_ns = 1000000;
        member->value = (member->attr.config == PACKAGE ? 30ULL : 3) << (member->cpu < 8 ? 32 : 31);
    }
    return 0;
}

static void add_domain(const char *name, const char *terms)
{
    static const char *const files[][2] = {
        {"", NULL}, {".unit", "Joules\n"}, {".scale", "2.3283064365386962890625e-10\n"}};
    for (size_t i = 0; i < LENGTH_OF(files); i++)
        script_file(intern_format(&strings, PMU_FOLDER "/power/events/%s%s", name, files[i][0]),
                    files[i][1] ?: terms);
}

static void add_server_s_pmus(void)
{
    AUTO_CLOSE int folder = kernel_open(PMU_FOLDER, O_DIRECTORY);
    AUTO(globfree) glob_t pmus;
    assert_ok(glob(intern_format(&strings, "%s" PMU_FOLDER "/*", test_data("sysfs/snb_ep")), 0,
                   NULL, &pmus));
    for (size_t i = 0; i < pmus.gl_pathc; i++)
        assert_ok(symlinkat(pmus.gl_pathv[i], folder, basename(pmus.gl_pathv[i])));
}

static int set_up(void **state)
{
    static char *command[] = {"true", NULL};
    script_reset(state);
    script.on_open = open_as_rapl;
    script.on_ioctl = use_energy;
    script_cpus("0-15\n");
    script_file(PMU_FOLDER "/power/type", "40\n");
    script_file(PMU_FOLDER "/power/cpumask", "0,8\n");
    script_file(PMU_FOLDER "/power/format/event", "config:0-7\n");
    add_domain("energy-pkg", "event=0x02\n");
    is_privileged = true;
    request = (struct measure_request){.target.argv = command};
    return 0;
}

static int keep(void *context, const row_list *rows, uint64_t elapsed_ns, tly_error *error)
{
    (void)context;
    (void)error;
    (void)elapsed_ns;
    totals.count = 0;
    ARRAY_EACH (row, rows)
        assert_true(ARRAY_PUSH(&totals, *row) && row_keep_strings(ARRAY_LAST(&totals), &strings));
    return 0;
}

static void measure(const char *metrics)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    AUTO(event_list_free) struct event_list events = {0};
    AUTO(metrics_free) struct metrics planned = {0};
    assert_ok(metrics_plan(&planned, &(struct metrics_request){&metrics, 1, &catalog}, &events,
                           &test_error));
    request.events = &events;
    request.metrics = planned;
    struct measure_outcome outcome;
    assert_ok(measure_run(&request, &(struct measure_sink){.totals = keep}, &outcome, &test_error));
}

static const struct row *row_on(int cpu, const char *name)
{
    ARRAY_EACH (row, &totals)
        if (!strcmp(row->count.event, name) && row->split.cpu == cpu && row->split.tid < 0)
            return row;
    test_fail(__FILE__, __LINE__, name, "it has no row");
}

static void assert_joules(int cpu, const char *name, double expected)
{
    const struct row *row = row_on(cpu, name);
    if (row->count.status != TLY_COUNTED || row->real != expected)
        fail_msg("%s is %g and not %g: %s", name, row->real, expected, row->count.reason);
    assert_string_equal(row->count.unit, "J");
}

static void assert_no_value(tly_status status, const char *cause)
{
    const struct row *row = row_on(-1, "package_energy");
    assert_int_equal(row->count.status, status);
    assert_contains(row->count.reason, cause);
}

TEST(a_command_gets_the_energy_of_all_packages)
{
    add_server_s_pmus();
    add_domain("energy-ram", "event=0x03\n");
    measure("energy,bytes=64*uncore_imc@cas_count_read@");
    assert_joules(-1, "package_energy", 45);
    assert_joules(-1, "memory_energy", 4.5);
    assert_contains(row_on(-1, "package_energy")->count.reason, "not the target alone");
    double seconds = row_value(row_on(-1, "duration_time")) / 1e9;
    assert_true(fabs(row_on(-1, "package_power")->real * seconds - 45) < 1e-6);
    assert_true(row_on(-1, "bytes")->real == 64 * 4 * 4.5 * 0x1p32);
}

TEST(a_domain_that_the_cpu_lacks_is_unsupported)
{
    measure("energy");
    assert_joules(-1, "package_energy", 45);
    assert_int_equal(row_on(-1, "memory_energy")->count.status, TLY_UNSUPPORTED);
}

TEST(a_split_by_cpu_gives_each_package)
{
    request.split = SPLIT_CPU;
    measure("package_energy");
    assert_joules(0, "package_energy", 30);
    assert_joules(8, "package_energy", 15);
    assert_joules(-1, "package_energy", 45);
}

TEST(a_split_by_thread_has_energy_in_its_total_alone)
{
    request.split = SPLIT_THREAD;
    measure("package_energy,page_fault_rate");
    ARRAY_EACH (row, &totals)
        assert_true(row->split.kind == SPLIT_NONE || !strstr(row->count.event, "energy"));
    assert_joules(-1, "package_energy", 45);
}

TEST(without_privileges_energy_is_denied)
{
    is_privileged = false;
    measure("package_energy");
    assert_no_value(TLY_DENIED, geteuid() ? "perf_event_paranoid" : "forbids");
}

TEST(a_delay_holds_for_energy_too)
{
    request.triggers.delay_ms = 600000;
    measure("package_energy");
    assert_joules(-1, "package_energy", 0);
}

TEST(a_trigger_for_single_threads_leaves_energy_with_no_value)
{
    request.triggers.children = "true";
    measure("package_energy");
    assert_no_value(TLY_NOT_COUNTED, "whole machine");
}

int main(void)
{
#define ON_FRESH_MACHINE(test) cmocka_unit_test_setup(test, set_up)
    const struct CMUnitTest tests[] = {
        ON_FRESH_MACHINE(a_command_gets_the_energy_of_all_packages),
        ON_FRESH_MACHINE(a_domain_that_the_cpu_lacks_is_unsupported),
        ON_FRESH_MACHINE(a_split_by_cpu_gives_each_package),
        ON_FRESH_MACHINE(a_split_by_thread_has_energy_in_its_total_alone),
        ON_FRESH_MACHINE(without_privileges_energy_is_denied),
        ON_FRESH_MACHINE(a_delay_holds_for_energy_too),
        ON_FRESH_MACHINE(a_trigger_for_single_threads_leaves_energy_with_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
