/* waits CALL DISTURBANCE: blocks in a call with a timeout while a child disturbs it, and prints the
 * result, the milliseconds that it took, and those that it asked for. */
#include <errno.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 600
};

static const struct timespec timeout = {0, TIMEOUT_MS * 1000000L};
static int ends[2];

static long now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void handle(int signal)
{
    (void)signal;
}

static long wait_for_semaphore(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &timeout);
    int cause = errno;
    semctl(set, 0, IPC_RMID);
    errno = cause;
    return result;
}

static long wait_in(const char *call)
{
    static char bytes[4096];
    const struct timeval limit = {0, TIMEOUT_MS * 1000L};
    if (!strcmp(call, "epoll")) {
        struct epoll_event event = {EPOLLIN};
        int set = epoll_create1(0);
        epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
        return epoll_wait(set, &event, 1, TIMEOUT_MS);
    }
    if (!strcmp(call, "sigtimedwait")) {
        sigset_t none;
        sigemptyset(&none);
        return sigtimedwait(&none, NULL, &timeout);
    }
    if (!strcmp(call, "semtimedop"))
        return wait_for_semaphore();
    if (!strcmp(call, "io_getevents")) {
        aio_context_t context = 0;
        syscall(SYS_io_setup, 1, &context);
        return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, &timeout);
    }
    if (!strcmp(call, "read")) {
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        return read(ends[0], bytes, sizeof bytes);
    }
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    while (send(ends[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
    return send(ends[0], bytes, sizeof bytes, 0);
}

/* A letter for each step: an ignored signal, a handled one, SIGCONT, a stop, or data. "*" sends
 * ignored signals for ever. */
static void disturb(pid_t parent, const char *steps)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    usleep(TIMEOUT_MS * 1000 / 2);
    for (; *steps; steps += *steps != '*') {
        if (*steps == 'd' && write(ends[1], "x", 1) != 1)
            return;
        if (*steps != 'd')
            kill(parent, *steps == 'h'   ? SIGUSR1
                         : *steps == 'c' ? SIGCONT
                         : *steps == 's' ? SIGSTOP
                                         : SIGUSR2);
        usleep(20000);
    }
}

int main(int count, char **words)
{
    if (count != 3 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return 2;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    pid_t parent = getpid();
#if defined(__aarch64__)
    if (!fork()) /* there, only a child's end can begin a restart */
        _exit(usleep(TIMEOUT_MS * 1000 / 4));
#endif
    if (!fork()) {
        disturb(parent, words[2]);
        _exit(0);
    }
    long start_ms = now_ms(), result = wait_in(words[1]);
    printf("%ld %ld %d\n", result < 0 ? -errno : result, now_ms() - start_ms, TIMEOUT_MS);
    return 0;
}
