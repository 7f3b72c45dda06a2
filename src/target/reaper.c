#include "target/reaper.h"

#include "target/launch.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool reaper_is_needed(void)
{
    struct sigaction action;
    sigset_t blocked; /* as for signalfd or sigwait */
    sigaction(SIGCHLD, NULL, &action);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return action.sa_handler != SIG_DFL || action.sa_flags & SA_NOCLDWAIT ||
           sigismember(&blocked, SIGCHLD);
}

struct reaper *reaper_new(void)
{
    struct reaper *reaper =
        mmap(NULL, sizeof *reaper, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return reaper == MAP_FAILED ? NULL : reaper;
}

int reaper_fork(struct reaper *reaper)
{
    struct sigaction programs;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &programs);
    pid_t command = _Fork();
    if (command < 0)
        return -errno;
    if (!command) {
        reaper->command = getpid();
        return sigaction(SIGCHLD, &programs, NULL);
    }
    closefrom(0);
    prctl(PR_SET_NAME, "tallyho-reaper");
    bool has_status = wait4(command, &reaper->wait_status, 0, &reaper->usage) == command;
    __atomic_store_n(&reaper->has_status, has_status, __ATOMIC_RELEASE);
    _exit(launch_exit_status(&(struct launch){.wait_status = reaper->wait_status}));
}

bool reaper_wait(const struct reaper *reaper)
{
    /* If the program takes it first, this fails, but only once the reaper has ended. */
    TEMP_FAILURE_RETRY(waitpid(reaper->pid, NULL, 0));
    return __atomic_load_n(&reaper->has_status, __ATOMIC_ACQUIRE);
}

void reaper_free(struct reaper *reaper)
{
    if (reaper)
        munmap(reaper, sizeof *reaper);
}
