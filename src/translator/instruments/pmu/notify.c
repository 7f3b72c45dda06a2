#include "translator/instruments/pmu/notify.h"

#include "translator/core/signal_code.h"

#include <poll.h>

/* Newer than the oldest headers that we build with. */
enum {
    TRAP_FROM_EVENT = 6
};

struct trap_details {
    uint64_t address, data;
    uint32_t type;
};

static void send_trap(const struct event *event, uint64_t address)
{
    const struct arena_task *task = thread_current()->task;
    siginfo_t info = {.si_signo = SIGTRAP, .si_code = TRAP_FROM_EVENT};
    struct trap_details details = {address, event->attr.sig_data, event->attr.type};
    memcpy(&info.si_addr, &details, sizeof details);
    SYSTEM(rt_tgsigqueueinfo, task->pid, task->tid, SIGTRAP, &info);
}

/* A thread may give the kernel's own codes only to a signal that names itself. The kernel then
 * also prefers that thread for a signal to its process. */
static void send_to_owner(const struct signal_route *route, bool is_last)
{
    const struct arena_task *task = thread_current()->task;
    pid_t owner = route->owner.pid;
    siginfo_t info = {.si_signo = route->number ?: SIGIO, .si_code = SI_KERNEL};
    if (route->number) {
        info.si_code = is_last ? POLL_HUP : POLL_IN;
        info.si_band = is_last ? POLLHUP | POLLERR : POLLIN | POLLRDNORM;
        info.si_fd = route->fd;
    }
    if (route->owner.type == F_OWNER_PID && owner == task->pid)
        owner = task->tid;
    if (owner != task->tid)
        signal_code_disguise(&info);
    if (route->owner.type == F_OWNER_PGRP)
        SYSTEM(kill, -owner, info.si_signo);
    else if (route->owner.type == F_OWNER_PID)
        SYSTEM(rt_sigqueueinfo, owner, info.si_signo, &info);
    else
        SYSTEM(rt_tgsigqueueinfo, owner == task->tid ? task->pid : route->setter, owner,
               info.si_signo, &info);
}

void notify_overflow(const struct event *event, bool is_last, uint64_t address)
{
    if (event->attr.sigtrap)
        send_trap(event, address);
    if (event->route.is_on && event->route.owner.pid)
        send_to_owner(&event->route, is_last);
}
