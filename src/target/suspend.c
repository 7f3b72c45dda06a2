#include "target/suspend.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/process/signals.h"
#include "target/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/timerfd.h>

/* How long the command has to take its signal, and then its children to run their handlers. */
#define GRACE_NS (200 * NS_PER_MS)

static struct suspender *_Atomic active;
static atomic_uint running_handlers;

static void on_job_signal(int signal)
{
    int saved_errno = errno;
    running_handlers++;
    struct suspender *suspender = active;
    if (suspender) {
        suspender->asked_ns = signal == SIGTSTP ? clock_now_ns() : 0;
        timerfd_settime(suspender->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    }
    running_handlers--;
    errno = saved_errno;
}

static void set_handler(int signal, void (*handler)(int))
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

/* Leaves alone a handler that another part of the tool has installed. */
static bool replace_handler(int signal, void (*expected)(int), void (*handler)(int))
{
    struct sigaction former;
    sigaction(signal, NULL, &former);
    if (former.sa_handler == expected)
        set_handler(signal, handler);
    return former.sa_handler == expected;
}

void suspender_start(struct suspender *suspender, pid_t command, int timer)
{
    suspender->timer = timer;
    struct suspender *none = NULL;
    if (!command || interrupt_fd() < 0 ||
        !atomic_compare_exchange_strong(&active, &none, suspender))
        return;
    if (replace_handler(SIGTSTP, SIG_DFL, on_job_signal))
        suspender->command = command;
    replace_handler(SIGCONT, SIG_DFL, on_job_signal);
}

void suspender_stop(struct suspender *suspender)
{
    if (active != suspender)
        return;
    replace_handler(SIGTSTP, on_job_signal, SIG_DFL);
    replace_handler(SIGCONT, on_job_signal, SIG_DFL);
    active = NULL;
    while (running_handlers)
        sched_yield();
}

static bool is_in_foreground(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return tcgetpgrp(terminal) == getpgrp();
}

void suspender_note_signal(struct suspender *suspender, const siginfo_t *info)
{
    if (!suspender->command)
        return;
    bool is_own = info->si_code <= 0 && info->si_pid == suspender->command;
    /* Whoever stops just the command will continue just the command, which needs us awake. */
    if (info->si_signo == SIGSTOP && !is_own)
        suspender->asked_ns = 0;
    if (info->si_signo != SIGTSTP)
        return;
    suspender->heard_ns = clock_now_ns();
    /* An editor reads Ctrl-Z as a key and suspends itself, and the shell is waiting for us. */
    if (is_own && is_in_foreground())
        suspender->asked_ns = suspender->heard_ns;
}

void suspender_note_stop(struct suspender *suspender, bool is_stopped)
{
    suspender->stopped_ns = is_stopped ? suspender->stopped_ns ?: clock_now_ns() : 0;
}

static void suspend(void)
{
    sigset_t stop = signals_only(SIGTSTP);
    bool is_ours = replace_handler(SIGTSTP, on_job_signal, SIG_DFL);
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    if (is_ours)
        set_handler(SIGTSTP, on_job_signal);
}

uint64_t suspender_act(struct suspender *suspender, bool are_all_stopped)
{
    uint64_t asked_ns = suspender->asked_ns;
    /* If the command never gets the signal, it was meant for us alone. */
    bool is_up_to_command = suspender->heard_ns + GRACE_NS > asked_ns && !suspender->stopped_ns;
    if (!asked_ns || is_up_to_command)
        return 0;
    uint64_t due_ns = (suspender->stopped_ns ?: asked_ns) + GRACE_NS;
    if (!are_all_stopped && clock_now_ns() < due_ns)
        return due_ns;
    if (atomic_exchange(&suspender->asked_ns, 0))
        suspend();
    return 0;
}
