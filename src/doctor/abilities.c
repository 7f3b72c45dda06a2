/* Checks what can be measured. Where that is harmless, a check tries it instead of inferring it. */
#include "base/scope.h"
#include "base/text.h"
#include "doctor/checks.h"
#include "event/refusal.h"
#include "event/vendor.h"
#include "exact/engine.h"

enum {
    MOST_COUNTERS = 64
};

/* The kernel refuses a sibling that would make an enabled group too large for the PMU. */
static int largest_group(const struct perf_event_attr *attr)
{
    int fds[MOST_COUNTERS], count = 0;
    while (count < MOST_COUNTERS &&
           (fds[count] = kernel_perf_open(attr, 0, -1, count ? fds[0] : -1, 0)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        kernel_perf_close(fds[i]);
    return count;
}

static void check_hardware_events(struct check_result *result)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, "instructions:uH", NULL, &result->words) < 0)
        return;
    int fewest = MOST_COUNTERS;
    ARRAY_EACH (part, &list.events.items->parts) {
        int count = largest_group(&part->attr);
        fewest = MIN(fewest, count);
    }
    SET_RESULT(result, CHECK_OK, "%d counters can count instructions at once", fewest);
}

static int count_name(const struct event_name *name, void *count)
{
    (void)name;
    ++*(uint64_t *)count;
    return 0;
}

static void check_vendor_names(struct check_result *result)
{
    uint64_t count = 0;
    vendor_each_name(NULL, count_name, &count);
    if (count) {
        SET_RESULT(result, CHECK_OK, "%s from libpfm4", text_grouped(count).text);
        return;
    }
    SET_RESULT(result, CHECK_UNSUPPORTED, "libpfm4 is missing, or does not know this CPU");
    error_hint(&result->words, "install a recent libpfm4; other event names work without it");
}

static void check_whole_cpus(struct check_result *result)
{
    struct access access = access_read();
    if (access_allows(&access, PARANOID_FOR_CPUS))
        return;
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE};
    event_explain_refusal(&clock, -1, 0, EACCES, &result->words);
    result->status = CHECK_DENIED;
}

static void check_translator(struct check_result *result)
{
    if (exact_check(&result->words) < 0)
        result->status = CHECK_UNSUPPORTED;
}

const struct check ability_checks[] = {
    {"software events", NULL, "page-faults:u", "task-clock, page-faults and others"},
    {"hardware events", check_hardware_events, "instructions:u"},
    {"hardware sampling", NULL, "cycles/period=1000000/u", "record -e cycles"},
    {"vendor event names", check_vendor_names, "instructions:u"},
    {"kernel mode", NULL, "page-faults:k", "counts include the kernel's share"},
    {"whole CPUs", check_whole_cpus, "cpu-clock:u", "-a, -C and -G"},
    {"tracepoints", NULL, "sched:sched_process_exit", "such as sched:sched_switch"},
    {"breakpoints", NULL, "mem:0x10000/8:w:u", "mem:ADDRESS and calls:FUNCTION"},
    {"exact counts", check_translator, NULL, "stat --exact, which needs no PMU"},
    {"simulated counts", check_translator, NULL,
     "stat --simulate gives cycles and misses from a model, with no PMU"},
    {"virtual PMU", check_translator, NULL,
     "tallyho run, for a program that opens its own counters"},
    {0},
};
