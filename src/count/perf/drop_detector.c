#include "count/perf/drop_detector.h"

#include "count/result/row.h"
#include "os/clock.h"
#include "os/perf/kernel.h"
#include "os/proc/usage.h"

/* The ends of each exec, exit and switch are charged to a process but never counted. They are
 * system time, though a process that no tick finds running has all its time put down as
 * user time. */
static uint64_t always_unseen_ns(const struct usage *used)
{
    uint64_t edges_ns = used->of[USAGE_SYSTEM_NS] / 2 + used->of[USAGE_USER_NS] / 50 +
                        used->of[USAGE_SWITCHES] * 100 * NS_PER_US +
                        used->of[USAGE_FAULTS] * NS_PER_US;
    return 20 * NS_PER_MS + MIN(edges_ns, used->of[USAGE_CPU_NS] / 2);
}

/* No program gets to its first instruction without a page fault. */
int drop_detector_open(const struct target *target)
{
    struct perf_event_attr first_faults = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_PAGE_FAULTS,
                                           .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                           .disabled = 1,
                                           .inherit = 1,
                                           .enable_on_exec = 1,
                                           .exclude_kernel = 1,
                                           .exclude_hv = 1};
    return kernel_perf_open(&first_faults, target->launch.pid, -1, -1, 0);
}

struct testimony {
    uint64_t faults, running_ns;
};

static bool read_testimony(int drop_detector, struct testimony *seen)
{
    return drop_detector >= 0 &&
           kernel_perf_read(drop_detector, seen, sizeof *seen) == sizeof *seen;
}

uint64_t drop_detector_seen_ns(int drop_detector)
{
    struct testimony seen;
    return read_testimony(drop_detector, &seen) ? seen.running_ns : 0;
}

const char *drop_detector_objection(int drop_detector, const struct target *target,
                                    tly_status *status)
{
    struct testimony seen;
    if (!read_testimony(drop_detector, &seen))
        return NULL;
    *status = seen.faults ? TLY_COUNTED : TLY_NOT_COUNTED;
    if (!seen.faults)
        return "the kernel dropped the counters: the program is setuid, has file capabilities or "
               "is unreadable, or it was killed at once; run as the user that it becomes";
    struct usage used = usage_from_rusage(&target->launch.usage);
    if (!target->are_drops_known && !target->dropped_program[0] &&
        used.of[USAGE_CPU_NS] > seen.running_ns + always_unseen_ns(&used))
        return PARTIAL_REASON "covers only part of the command's CPU time: " NOTE_DROPPED_COUNTERS;
    return NULL;
}
