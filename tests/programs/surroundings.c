/* surroundings FILE: writes there all that a program inherits. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_signals(FILE *out)
{
    sigset_t blocked, pending;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        fprintf(out, "signal %d: ignored %d, blocked %d, pending %d\n", number,
                action.sa_handler == SIG_IGN, sigismember(&blocked, number),
                sigismember(&pending, number));
    }
}

int main(int argc, char **argv)
{
    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (!out)
        return 2;
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            fprintf(out, "descriptor %d\n", fd);
    write_signals(out);
    struct rlimit limit;
    for (int kind = 0; kind < RLIM_NLIMITS && !getrlimit(kind, &limit); kind++)
        fprintf(out, "limit %d: %lu %lu\n", kind, limit.rlim_cur, limit.rlim_max);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    fprintf(out, "nice %d\npolicy %d\ntimer slack %d\nCPUs %d\numask %o\n",
            getpriority(PRIO_PROCESS, 0), sched_getscheduler(0), prctl(PR_GET_TIMERSLACK),
            CPU_COUNT(&cpus), umask(0));
    for (char **variable = environ; *variable; variable++)
        fprintf(out, "%s\n", *variable);
    return fclose(out) != 0;
}
