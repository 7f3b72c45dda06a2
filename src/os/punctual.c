#include "os/punctual.h"

#include "os/clock.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void punctual_ask(void)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
    /* Since Linux 6.12 a thread with a shorter slice preempts one with a longer when it wakes. */
    struct sched_attr wish = {0};
    if (syscall(SYS_sched_getattr, 0, &wish, sizeof wish, 0) || wish.sched_policy != SCHED_NORMAL)
        return;
    wish.sched_runtime = 100 * NS_PER_US;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}
