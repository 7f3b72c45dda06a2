#include "target/reaper.h"

#include "target/launch.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool keeper_is_needed(void)
{
    struct sigaction action;
    sigset_t blocked; /* as for signalfd or sigwait */
    sigaction(SIGCHLD, NULL, &action);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return action.sa_handler != SIG_DFL || action.sa_flags & SA_NOCLDWAIT ||
           sigismember(&blocked, SIGCHLD);
}

struct keeper *keeper_new(void)
{
    struct keeper *keeper =
        mmap(NULL, sizeof *keeper, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return keeper == MAP_FAILED ? NULL : keeper;
}

int keeper_fork(struct keeper *keeper)
{
    struct sigaction programs;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &programs);
    pid_t command = _Fork();
    if (command < 0)
        return -errno;
    if (!command) {
        keeper->command = getpid();
        return sigaction(SIGCHLD, &programs, NULL);
    }
    closefrom(0);
    prctl(PR_SET_NAME, "status-keeper");
    bool has_status = wait4(command, &keeper->wait_status, 0, &keeper->usage) == command;
    __atomic_store_n(&keeper->has_status, has_status, __ATOMIC_RELEASE);
    _exit(launch_exit_status(&(struct launch){.wait_status = keeper->wait_status}));
}

bool keeper_wait(const struct keeper *keeper)
{
    /* If the program takes it first, this fails, but only once the keeper has ended. */
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    return __atomic_load_n(&keeper->has_status, __ATOMIC_ACQUIRE);
}

void keeper_free(struct keeper *keeper)
{
    if (keeper)
        munmap(keeper, sizeof *keeper);
}
