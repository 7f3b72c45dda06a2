#include "os/process/low_latency.h"

#include "os/clock.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Since Linux 6.12 a thread with a shorter slice preempts one with a longer when it wakes. */
#define SHORT_SLICE_NS (100 * NS_PER_US)

/* 0 stands for the kernel's default. Returns the earlier slice, or 0 if this thread has none. */
static uint64_t exchange_slice(uint64_t slice_ns)
{
    struct sched_attr now = {0};
    if (syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) || now.sched_policy != SCHED_NORMAL)
        return 0;
    uint64_t earlier_ns = now.sched_runtime;
    now.sched_runtime = slice_ns;
    syscall(SYS_sched_setattr, 0, &now, 0);
    return earlier_ns;
}

struct latency_settings low_latency_request(void)
{
    long slack_ns = syscall(SYS_prctl, PR_GET_TIMERSLACK, 0, 0, 0, 0);
    prctl(PR_SET_TIMERSLACK, 1UL);
    return (struct latency_settings){slack_ns, exchange_slice(SHORT_SLICE_NS)};
}

void low_latency_restore(const struct latency_settings *earlier)
{
    if (earlier->slack_ns > 0)
        prctl(PR_SET_TIMERSLACK, earlier->slack_ns);
    if (!earlier->slice_ns)
        return;
    /* The kernel reports its default as a length, but a thread that asks for that length no longer
     * follows the default. */
    exchange_slice(0);
    if (exchange_slice(0) != earlier->slice_ns)
        exchange_slice(earlier->slice_ns);
}

void low_latency_raise_priority(void)
{
    struct sched_attr wish = {.size = sizeof wish,
                              .sched_nice = getpriority(PRIO_PROCESS, 0),
                              .sched_runtime = SHORT_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &wish, 0);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}
