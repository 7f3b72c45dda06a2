#include "os/process/crowding.h"

#include "base/scope.h"
#include "os/proc/sysfs.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    CROWD_PER_CPU = 12,
    STACK_SIZE = 256 << 10
};

struct errand {
    void (*function)(void *context);
    void *context;
    pid_t parent;
    bool is_done;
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
    sigset_t all;
    sigfillset(&all);
    if (pthread_sigmask(SIG_BLOCK, &all, NULL) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
        getppid() != errand->parent || setsid() < 0)
        return 1;
    errand->function(errand->context);
    errand->is_done = true;
    return 0;
}

void crowding_run_ahead(void (*function)(void *context), void *context)
{
    struct errand errand = {function, context, getpid()};
    int64_t groups_sessions = 0;
    sysfs_read_number(&groups_sessions, "/proc/sys/kernel/sched_autogroup_enabled");
    /* With no privilege, a session of its own gets as large a share as the crowd's whole session.
     * Only a process can have one. It borrows this thread's state, as a child of vfork does. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) && groups_sessions) {
        AUTO_FREE char *stack = malloc(STACK_SIZE);
        pid_t child = stack ? clone(run_in_own_session, stack + STACK_SIZE,
                                    CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS, &errand)
                            : -1;
        if (child > 0)
            TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    }
    if (!errand.is_done)
        function(context);
}
