/* What can be measured. Where it is harmless, a check asks the kernel instead of reasoning. */
#include "base/scope.h"
#include "base/text.h"
#include "doctor/checks.h"
#include "event/refusal.h"
#include "event/vendor.h"
#include "exact/engine.h"

enum {
    MOST_COUNTERS = 64
};

/* `use` is what the event stands for, and is the detail if it opens. */
static bool try_event(const char *event, const char *use, struct verdict *verdict)
{
    if (!check_event_opens(event, verdict))
        return false;
    VERDICT(verdict, CHECK_OK, "%s", use);
    return true;
}

static void check_software_events(struct verdict *verdict)
{
    try_event("page-faults:u", "task-clock, page-faults and others", verdict);
}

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

static void check_hardware_events(struct verdict *verdict)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (!check_event_opens("instructions:u", verdict) ||
        event_list_parse(&list, "instructions:uH", NULL, &verdict->words) < 0)
        return;
    int fewest = MOST_COUNTERS;
    ARRAY_EACH (part, &list.events.items->parts) {
        int count = largest_group(&part->attr);
        fewest = MIN(fewest, count);
    }
    VERDICT(verdict, CHECK_OK, "%d counters can count instructions at once", fewest);
}

static void check_hardware_sampling(struct verdict *verdict)
{
    try_event("cycles/period=1000000/u", "record -e cycles", verdict);
}

static int count_name(const struct event_name *name, void *count)
{
    (void)name;
    ++*(uint64_t *)count;
    return 0;
}

static void check_vendor_names(struct verdict *verdict)
{
    if (!check_event_opens("instructions:u", verdict))
        return;
    uint64_t count = 0;
    vendor_each_name(NULL, count_name, &count);
    if (count) {
        VERDICT(verdict, CHECK_OK, "%s from libpfm4", text_grouped(count).text);
        return;
    }
    VERDICT(verdict, CHECK_UNSUPPORTED, "libpfm4 is missing, or does not know this CPU");
    error_hint(&verdict->words, "install a recent libpfm4; the other kinds of name work without");
}

static void check_kernel_mode(struct verdict *verdict)
{
    try_event("page-faults:k", "counts include the kernel's share", verdict);
}

static void check_whole_cpus(struct verdict *verdict)
{
    struct access access = access_read();
    if (!try_event("cpu-clock:u", "-a, -C and -G", verdict) ||
        access_allows(&access, PARANOID_FOR_CPUS))
        return;
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE};
    event_explain_refusal(&clock, -1, 0, EACCES, &verdict->words);
    verdict->status = CHECK_DENIED;
}

static void check_tracepoints(struct verdict *verdict)
{
    try_event("sched:sched_process_exit", "such as sched:sched_switch", verdict);
}

static void check_breakpoints(struct verdict *verdict)
{
    try_event("mem:0x10000/8:w:u", "mem:ADDRESS and calls:FUNCTION", verdict);
}

static void check_exact_counts(struct verdict *verdict)
{
    if (exact_check(&verdict->words) < 0)
        verdict->status = CHECK_UNSUPPORTED;
    else
        VERDICT(verdict, CHECK_OK, "stat --exact, which needs no PMU");
}

const struct check ability_checks[] = {
    {"software events", check_software_events},
    {"hardware events", check_hardware_events},
    {"hardware sampling", check_hardware_sampling},
    {"vendor event names", check_vendor_names},
    {"kernel mode", check_kernel_mode},
    {"whole CPUs", check_whole_cpus},
    {"tracepoints", check_tracepoints},
    {"breakpoints", check_breakpoints},
    {"exact counts", check_exact_counts},
    {0},
};
