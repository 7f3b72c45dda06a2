/* The signals that instructions raise, when they are sent instead, and blocked or ignored. */
#include "cases.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int tested;
static sigset_t only, none;
static volatile pid_t handled_by;
static siginfo_t last;

static void note(int number, siginfo_t *info, void *context)
{
    assert(number == tested && context);
    last = *info;
    handled_by = gettid();
}

static void block(void)
{
    tested = atoi(arguments[2]);
    sigaddset(&only, tested);
    handle(tested, note, 0);
    assert(!sigprocmask(SIG_BLOCK, &only, NULL));
}

static bool is_pending(void)
{
    sigset_t pending;
    return !sigpending(&pending) && sigismember(&pending, tested);
}

static void send_value(int value)
{
    assert(!sigqueue(getpid(), tested, (union sigval){value}) && is_pending() && !handled_by);
}

static void is_taken_by_each_call(void)
{
    block();
    send_value(1);
    assert(sigtimedwait(&only, &last, &(struct timespec){0}) == tested && !is_pending());
    assert(last.si_code == SI_QUEUE && last.si_int == 1 && last.si_pid == getpid());

    struct signalfd_siginfo info;
    int fd = signalfd(-1, &only, SFD_NONBLOCK);
    assert(!kill(getpid(), tested) && read(fd, &info, sizeof info) > 0 && info.ssi_code == SI_USER);

    send_value(2);
    assert(!ppoll(NULL, 0, &(struct timespec){0}, &only) && !handled_by);
    assert(ppoll(NULL, 0, NULL, &none) < 0 && errno == EINTR && last.si_int == 2);
    handled_by = 0;
    send_value(3);
    assert(sigsuspend(&none) < 0 && last.si_int == 3);
    handled_by = 0;
    send_value(4);
    assert(sigprocmask(-1, &none, NULL) && !handled_by);
    assert(!sigprocmask(SIG_UNBLOCK, &only, NULL) && last.si_int == 4);
}

static void is_dropped_by_fork_and_by_ignoring(void)
{
    int status;
    block();
    send_value(1);
    if (!fork())
        _exit(is_pending());
    assert(wait(&status) > 0 && !status && is_pending());
    signal(tested, SIG_IGN);
    assert(!is_pending());
}

static void *accept_signal(void *waits)
{
    if (waits) {
        assert(sigwaitinfo(&only, &last) == tested);
        handled_by = gettid();
    }
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    while (!handled_by)
        continue;
    return NULL;
}

static void goes_to_another_thread(void)
{
    block();
    /* A thread keeps a blocked SIGTRAP until its next system call, so it must not spin. */
    for (long round = 0; round < (tested == SIGTRAP ? 4 : 8); round++) {
        pthread_t thread;
        handled_by = 0;
        if (round & 2)
            kill(getpid(), tested);
        assert(!pthread_create(&thread, NULL, accept_signal, (void *)(round & 1)));
        if (!(round & 2))
            kill(getpid(), tested);
        while (round & 4 && !handled_by)
            continue;
        assert(!pthread_join(thread, NULL) && handled_by != gettid() && last.si_code == SI_USER);
    }
}

static void sleep_under_fire(void)
{
    pid_t parent = getpid(), child = fork();
    while (!child && !kill(parent, tested))
        usleep(1000);
    assert(child && !poll(NULL, 0, 50) && !usleep(20000));
    assert(!kill(child, SIGKILL) && wait(NULL) == child && !handled_by);
}

static void interrupts_no_call(void)
{
    block();
    sleep_under_fire();
    signal(tested, SIG_IGN);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sleep_under_fire();
}

static int another(void)
{
    return tested == SIGBUS ? SIGILL : SIGBUS;
}

static void survives_exec(void)
{
    block();
    signal(another(), SIG_IGN);
    send_value(7);
    assert(execl("/absent", "absent", NULL) && is_pending());
    execl(arguments[0], arguments[0], "after_exec", arguments[2], NULL);
    abort();
}

static void after_exec(void)
{
    sigset_t mask;
    tested = atoi(arguments[2]);
    assert(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, another()));
    assert(signal(another(), SIG_DFL) == SIG_IGN);
    assert(sigtimedwait(&mask, &last, &(struct timespec){0}) == tested && last.si_int == 7);
}

static void is_sent_as_a_fault(void)
{
    block();
    siginfo_t info = {.si_signo = tested, .si_code = 1};
    info.si_addr = &only;
    for (int round = 0; round < 2; round++) {
        last.si_addr = NULL;
        assert(!syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), tested, &info));
        assert(!sigprocmask(SIG_UNBLOCK, &only, NULL) && last.si_addr == &only);
    }
}

MAIN(CASE(is_taken_by_each_call), CASE(is_dropped_by_fork_and_by_ignoring),
     CASE(goes_to_another_thread), CASE(interrupts_no_call), CASE(survives_exec), CASE(after_exec),
     CASE(is_sent_as_a_fault))
