#include "target/restart.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Newer than the oldest headers that we build against; the same on all architectures. */
enum {
    CALL_PIDFD_GETFD = 438,
    CALL_EPOLL_PWAIT2 = 441,
    URING_HAS_ARGUMENTS = 1 << 3,
    URING_TIMEOUT_IS_ABSOLUTE = 1 << 5,
    URING_ARGUMENTS_ARE_REGISTERED = 1 << 6,
    URING_TIMEOUT_OFFSET = 16,
};

#define NO_TIMEOUT UINT64_MAX

struct timeout {
    uint64_t ns;
    long result; /* of the call, when the time is up */
};

static uint64_t to_ns(uint64_t seconds, uint64_t ns)
{
    return seconds > INT32_MAX ? NO_TIMEOUT : seconds * NS_PER_SECOND + ns;
}

static bool read_timespec(pid_t tid, uint64_t address, long result, struct timeout *timeout)
{
    uint64_t seconds = NO_TIMEOUT, ns = 0;
    if (address && (memory_read_word(tid, address, &seconds) ||
                    memory_read_word(tid, address + sizeof seconds, &ns)))
        return false;
    *timeout = (struct timeout){to_ns(seconds, ns), result};
    return true;
}

/* False for any other file, whose EINTR may have a cause that would never go away. */
static bool read_socket_timeout(const struct restart *restart, uint64_t fd, int option,
                                struct timeout *timeout)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, restart->pid, 0);
    AUTO_CLOSE int copy = (int)syscall(CALL_PIDFD_GETFD, process, (int)fd, 0);
    struct timeval limit;
    int domain;
    if (getsockopt(copy, SOL_SOCKET, option, &limit, &(socklen_t){sizeof limit}) ||
        getsockopt(copy, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}))
        return false;
    bool goes_on = restart->call.number == SYS_connect && domain != AF_UNIX;
    *timeout = (struct timeout){to_ns(limit.tv_sec, limit.tv_usec * NS_PER_US),
                                goes_on ? -EINPROGRESS : -EAGAIN};
    return timeout->ns;
}

static bool read_uring_timeout(pid_t tid, const uint64_t *arguments, struct timeout *timeout)
{
    uint64_t flags = arguments[3], address = 0;
    bool is_relative = flags & URING_HAS_ARGUMENTS && !(flags & URING_TIMEOUT_IS_ABSOLUTE);
    if (flags & URING_ARGUMENTS_ARE_REGISTERED ||
        (is_relative && memory_read_word(tid, arguments[4] + URING_TIMEOUT_OFFSET, &address)))
        return false;
    return read_timespec(tid, address, -ETIME, timeout);
}

/* False if the call is not one to restart. */
static bool read_timeout(const struct restart *restart, struct timeout *timeout)
{
    const uint64_t *arguments = restart->call.arguments;
    pid_t tid = restart->tid;
    switch (restart->call.number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        *timeout =
            (struct timeout){(int)arguments[3] < 0 ? NO_TIMEOUT : (int)arguments[3] * NS_PER_MS, 0};
        return true;
    case CALL_EPOLL_PWAIT2:
        return read_timespec(tid, arguments[3], 0, timeout);
    case SYS_rt_sigtimedwait:
        return read_timespec(tid, arguments[2], -EAGAIN, timeout);
#ifdef SYS_semop
    case SYS_semop:
        return read_timespec(tid, 0, 0, timeout);
#endif
    case SYS_semtimedop:
        return read_timespec(tid, arguments[3], -EAGAIN, timeout);
#ifdef SYS_ipc
    case SYS_ipc: /* its first argument is 1 for semop, and 4 for semtimedop */
        return (arguments[0] == 1 || arguments[0] == 4) &&
               read_timespec(tid, arguments[0] == 4 ? arguments[5] : 0, -EAGAIN, timeout);
#endif
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return read_timespec(tid, arguments[4], 0, timeout);
    case SYS_io_uring_enter:
        return read_uring_timeout(tid, arguments, timeout);
#ifdef SYS_recv
    case SYS_recv:
#endif
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return read_socket_timeout(restart, arguments[0], SO_RCVTIMEO, timeout);
#ifdef SYS_send
    case SYS_send:
#endif
    case SYS_connect:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return read_socket_timeout(restart, arguments[0], SO_SNDTIMEO, timeout);
    case SYS_splice:
        return read_socket_timeout(restart, arguments[0], SO_RCVTIMEO, timeout) ||
               read_socket_timeout(restart, arguments[2], SO_SNDTIMEO, timeout);
    default:
        return false;
    }
}

static bool is_ignored(pid_t tid, int signal)
{
    return !signal || task_signals_read(tid).ignored & SIGNAL_BIT(signal);
}

static void rewind_call(struct restart *restart)
{
    system_call_rewind(restart->tid, &restart->call);
    restart->stage = RESTART_REWOUND;
}

static void finish_call(struct restart *restart, long result)
{
    system_call_finish(restart->tid, &restart->call, result);
    restart->stage = RESTART_NONE;
}

void restart_expect_signal(struct restart *restart)
{
    char text[256]; /* the call's number, then its arguments */
    uint64_t before_ns = clock_now_ns();
    if (sysfs_read(text, sizeof text, "/proc/%d/syscall", restart->tid) <= 0 || !strchr(text, ' '))
        return;
    restart->seen.first_argument = strtoull(strchr(text, ' '), NULL, 16);
    restart->seen.before_ns = before_ns;
    restart->seen.after_ns = clock_now_ns();
}

static bool recover_first_argument(struct restart *restart, struct sleep sleep)
{
    restart->call.arguments[0] = restart->seen.first_argument;
    return sleep.began_ns && sleep.began_ns <= restart->seen.before_ns &&
           restart->seen.after_ns <= sleep.ended_ns;
}

static void begin(struct restart *restart)
{
    uint64_t now = clock_now_ns();
    struct sleep sleep = sleep_log_last(&restart->sleeps, restart->resumed_ns);
    bool has_run_on =
        restart->sleeps.page ? sleep.began_ns : now - restart->resumed_ns > 10 * NS_PER_MS;
    restart->was_spared &= !has_run_on;
    struct timeout timeout;
    if (restart->was_spared ||
        (SYSTEM_CALL_LOSES_FIRST_ARGUMENT && !recover_first_argument(restart, sleep)) ||
        !read_timeout(restart, &timeout))
        return;
    /* When in doubt the timeout begins again, since no call may end early. */
    bool is_this_calls = sleep.began_ns && sleep.ended_ns - sleep.began_ns < timeout.ns;
    restart->deadline_ns =
        timeout.ns == NO_TIMEOUT ? 0 : (is_this_calls ? sleep.began_ns : now) + timeout.ns;
    restart->timeout_result = timeout.result;
    rewind_call(restart);
}

void restart_leave_interrupted(struct restart *restart)
{
    if (restart->stage == RESTART_REWOUND)
        finish_call(restart, -EINTR);
    restart->was_spared |= system_call_read_interrupted(restart->tid, &restart->call);
}

void restart_at_signal(struct restart *restart, int signal)
{
    if (!restart->stage && !system_call_read_interrupted(restart->tid, &restart->call))
        return;
    if (!is_ignored(restart->tid, signal))
        restart_leave_interrupted(restart);
    else if (!restart->stage)
        begin(restart);
}

void restart_at_call_entry(struct restart *restart)
{
    if (restart->stage)
        restart->stage = RESTART_RUNNING;
}

/* The stop for the signal that interrupted it comes next, and may undo the rewinding. */
void restart_at_call_exit(struct restart *restart, long result)
{
    if (restart->stage != RESTART_RUNNING)
        return;
    if (result != -EINTR && result != SYSTEM_CALL_RESTART_UNLESS_HANDLED)
        restart->stage = RESTART_NONE;
    else if (restart->deadline_ns && clock_now_ns() >= restart->deadline_ns)
        finish_call(restart, restart->timeout_result);
    else
        rewind_call(restart);
}
