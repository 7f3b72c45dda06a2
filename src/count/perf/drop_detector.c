#include "count/perf/drop_detector.h"

#include "count/result/row.h"
#include "event/attribute.h"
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
    struct perf_event_attr first_faults = attribute_of_dummy();
    first_faults.config = PERF_COUNT_SW_PAGE_FAULTS;
    first_faults.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    first_faults.inherit = first_faults.enable_on_exec = true;
    return kernel_perf_open(&first_faults, target->launch.pid, -1, -1, 0);
}

struct detection {
    uint64_t faults, running_ns;
};

static bool read_detection(int fd, struct detection *seen)
{
    return fd >= 0 && kernel_perf_read(fd, seen, sizeof *seen) == sizeof *seen;
}

uint64_t drop_detector_seen_ns(int fd)
{
    struct detection seen;
    return read_detection(fd, &seen) ? seen.running_ns : 0;
}

const char *drop_detector_check(int fd, const struct target *target, tly_status *status)
{
    struct detection seen;
    if (!read_detection(fd, &seen))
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
