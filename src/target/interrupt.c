#include "target/interrupt.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static int signals = -1;
static sigset_t original_mask;
static struct sigaction original_child_action;

/* glibc takes this signal when the first thread starts, and its sigaction refuses it. Programs that
 * come from posix_spawn, as make's do, have it ignored. */
#define SETXID_SIGNAL (__SIGRTMIN + 1)
static uint64_t original_setxid_action[4]; /* in the kernel's layout */

int interrupt_catch(tly_error *error)
{
    if (signals >= 0)
        return 0;
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGQUIT);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&caught, SIGHUP);
    signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return FAIL_SYSTEM(error, errno, "cannot catch signals");

    /* Blocking, unlike ignoring, leaves the dispositions that a command inherits as they were. */
    sigaddset(&caught, SIGPIPE);
    sigaddset(&caught, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &caught, &original_mask);
    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
    syscall(SYS_rt_sigaction, SETXID_SIGNAL, NULL, original_setxid_action, NSIG / 8);
    return 0;
}

int interrupt_fd(void)
{
    return signals;
}

struct interrupt interrupt_take(void)
{
    struct signalfd_siginfo info;
    if (signals < 0 || read(signals, &info, sizeof info) != sizeof info)
        return (struct interrupt){0};
    bool is_key = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP;
    return (struct interrupt){.signal = (int)info.ssi_signo, .from_terminal = is_key};
}

void interrupt_restore(void)
{
    if (signals < 0)
        return;
    sigaction(SIGCHLD, &original_child_action, NULL);
    syscall(SYS_rt_sigaction, SETXID_SIGNAL, original_setxid_action, NULL, NSIG / 8);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}
