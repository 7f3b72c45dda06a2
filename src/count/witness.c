#include "count/witness.h"

#include "os/clock.h"
#include "os/kernel.h"
#include "os/usage.h"

/* The ends of exec and exit are charged to a process but never counted, so some is always unseen.
 */
#define ALWAYS_UNSEEN_NS (20 * NS_PER_MS)

/* No program gets to its first instruction without a page fault. */
int witness_open(const struct target *target)
{
    struct perf_event_attr first_faults = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_PAGE_FAULTS,
                                           .disabled = 1,
                                           .enable_on_exec = 1,
                                           .exclude_kernel = 1,
                                           .exclude_hv = 1};
    return kernel_perf_open(&first_faults, target->launch.pid, -1, -1, 0);
}

const char *witness_objection(int witness, const struct target *target, uint64_t seen_ns,
                              tly_status *status)
{
    uint64_t faults;
    if (witness < 0 || kernel_perf_read(witness, &faults, sizeof faults) != sizeof faults)
        return NULL;
    *status = faults ? TLY_COUNTED : TLY_NOT_COUNTED;
    if (!faults)
        return "the kernel dropped the counters: the program is setuid, has file capabilities or "
               "is unreadable, or it was killed at once; run as the user that it becomes";
    uint64_t used_ns = usage_from_rusage(&target->launch.usage).of[USAGE_CPU_NS];
    if (seen_ns && used_ns > 2 * seen_ns + ALWAYS_UNSEEN_NS)
        return "covers less than half of the command's CPU time: the kernel drops the counters of "
               "a setuid program, such as sudo; run tallyho itself as that user";
    return NULL;
}
