#include "os/punctual.h"

#include "os/clock.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Since Linux 6.12 a thread with a shorter slice preempts one with a longer when it wakes. */
static void shorten_slice(struct sched_attr wish)
{
    wish.sched_runtime = 100 * NS_PER_US;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

void punctual_ask(void)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
    struct sched_attr now = {0};
    if (!syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) && now.sched_policy == SCHED_NORMAL)
        shorten_slice(now);
}

void punctual_insist(void)
{
    shorten_slice((struct sched_attr){.size = sizeof(struct sched_attr),
                                      .sched_nice = getpriority(PRIO_PROCESS, 0)});
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}
