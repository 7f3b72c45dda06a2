#include "os/process/crowding.h"

#include "base/scope.h"
#include "os/proc/sysfs.h"
#include "os/process/signals.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    CROWD_PER_CPU = 12,
    STACK_SIZE = 256 << 10
};

struct errand {
    void (*function)(void *context);
    void *context;
    pid_t parent;
};

bool crowding_is_near(int cpus, long new_tasks)
{
    char text[128]; /* three averages, and then "RUNNABLE/ALL" */
    const char *slash = sysfs_read(text, sizeof text, "/proc/loadavg") > 0 ? strchr(text, '/') : 0;
    const char *runnable = slash ? memrchr(text, ' ', slash - text) : NULL;
    return MAX(runnable ? strtol(runnable, NULL, 10) : 0, new_tasks) > (long)CROWD_PER_CPU * cpus;
}

static int run_in_own_session(void *context)
{
    struct errand *errand = context;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != errand->parent || setsid() < 0)
        return 1;
    errand->function(errand->context);
    return 0;
}

/* The child borrows this thread's errno and the like, so the thread only waits, in a bare system
 * call. With CLONE_VFORK it could not be stopped, and Ctrl-Z would hang the shell. */
static bool run_in_child(struct errand errand)
{
    AUTO_FREE char *stack = malloc(STACK_SIZE);
    AUTO(signals_restore) sigset_t earlier = signals_block_all();
    pid_t child = stack ? clone(run_in_own_session, stack + STACK_SIZE,
                                CLONE_VM | CLONE_FILES | CLONE_FS, &errand)
                        : -1;
    if (child < 0)
        return false;
    int status = 0;
    syscall(SYS_wait4, child, &status, __WALL, NULL);
    /* It may have held a lock, so it takes the process with it, as a thread would. */
    if (WIFSIGNALED(status))
        kill(getpid(), SIGKILL);
    return !status;
}

void crowding_run_ahead(void (*function)(void *context), void *context)
{
    int64_t groups_sessions = 0;
    sysfs_read_number(&groups_sessions, "/proc/sys/kernel/sched_autogroup_enabled");
    /* With no privilege, a session of its own gets as large a share as the crowd's whole session.
     * Only a process can have one. */
    if (!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) || !groups_sessions ||
        !run_in_child((struct errand){function, context, getpid()}))
        function(context);
}
