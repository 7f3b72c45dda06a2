#include "translator/linux/scheduler/waits.h"

#include "base/array.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/scheduler/poll_call.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/signals.h"
#include "translator/linux/syscalls.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

long waits_read_deadline(long address, clockid_t clock, uint64_t *deadline)
{
    struct timespec time;
    *deadline = NO_DEADLINE;
    if (!address)
        return 0;
    TRY(copy_checked(&time, (void *)address, sizeof time));
    if (time.tv_sec < 0 || (uint64_t)time.tv_nsec >= NS_PER_SECOND)
        return -EINVAL;
    *deadline = clock == RELATIVE ? program_clock_after(nanoseconds_of(time))
                                  : program_clock_moment(clock, time);
    return 0;
}

long waits_interrupted(const struct thread *thread, bool may_restart)
{
    const struct signal_action *action = &thread->actions->of[thread->signal.info.si_signo - 1];
    if (action->handler == (uint64_t)SIG_IGN)
        return CALL_NOT_BEGUN;
    return may_restart && action->flags & SA_RESTART ? CALL_TO_RESTART : -EINTR;
}

long waits_call_until(struct thread *thread, long number, const long arguments[6], int place,
                      clockid_t clock)
{
    uint64_t deadline;
    TRY(waits_read_deadline(arguments[place], clock, &deadline));
    struct timespec time;
    long changed[6];
    memcpy(changed, arguments, sizeof changed);
    if (arguments[place] && clock != RELATIVE) {
        time = program_clock_for_kernel(clock, deadline);
        changed[place] = (long)&time;
    }
    long result = scheduler_call_kernel(thread, number, changed, program_clock_until(deadline));
    if (result ==
        (number == SYS_rt_sigtimedwait || number == SYS_semtimedop ? -EAGAIN : -ETIMEDOUT))
        program_clock_advance_to(deadline);
    return result;
}

long waits_sleep(struct thread *thread, long number, long arguments[6])
{
    bool has_clock = number == SYS_clock_nanosleep;
    clockid_t clock = has_clock ? arguments[0] : CLOCK_MONOTONIC;
    bool is_absolute = has_clock && arguments[1] & TIMER_ABSTIME;
    const long *times = has_clock ? arguments + 2 : arguments;
    if (!times[0] || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME &&
                      clock != CLOCK_BOOTTIME && clock != CLOCK_TAI))
        return scheduler_call_kernel(thread, number, arguments, true);
    struct wait wait = {0};
    TRY(waits_read_deadline(times[0], is_absolute ? clock : RELATIVE, &wait.deadline));
    while (scheduler_wait(thread, &wait) != WAIT_TIMED_OUT) {
        if (!thread->has_signal)
            continue;
        struct timespec left = timespec_of(program_clock_until(wait.deadline));
        if (times[1] && !is_absolute)
            TRY(copy_checked((void *)times[1], &left, sizeof left));
        return waits_interrupted(thread, false);
    }
    return 0;
}

/* Polling */

static bool has_room_for(size_t polled_count)
{
    size_t total = scheduler_polled_count() + polled_count;
    return !call_rules[SYS_ppoll] && total <= MAX_POLLED && total <= soft_limit(RLIMIT_NOFILE);
}

static long poll_for(struct thread *thread, struct poll_call *call, uint64_t length)
{
    return scheduler_call_kernel(thread, call->number, poll_call_for(call, length), length);
}

static bool list_descriptors(const struct poll_call *call, struct wait *wait)
{
    static const short events_of_set[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
    size_t count = 0;
    if (call->kind == CALL_POLLS) {
        count = (unsigned)call->arguments[1];
        if (count > MAX_POLLED ||
            copy_checked(wait->polled, (void *)call->arguments[0], count * sizeof *wait->polled))
            return false;
    } else if (call->kind == CALL_EPOLLS) {
        wait->polled[count++] = (struct pollfd){call->arguments[0], POLLIN};
    }
    for (int fd = 0; call->kind == CALL_SELECTS && fd < (int)call->arguments[0]; fd++) {
        wait->polled[count] = (struct pollfd){fd};
        for (int set = 0; set < SELECT_SETS; set++)
            wait->polled[count].events |=
                call->sets[set][fd / 64] >> fd % 64 & 1 ? events_of_set[set] : 0;
        count += wait->polled[count].events != 0;
    }
    wait->polled_count = count;
    return has_room_for(count);
}

/* The kernel has already checked the mask. */
static enum wait_end wait_under_mask(struct thread *thread, const struct poll_call *call,
                                     struct wait *wait)
{
    long place = poll_call_mask(call->number, call->arguments);
    uint64_t mask, former, unused;
    if (!place || copy_checked(&mask, (void *)place, sizeof mask) ||
        !signals_block_all(thread, &former))
        return scheduler_wait(thread, wait);
    signals_set_mask(mask & ~OWN_SIGNALS);
    uint64_t former_own = EXCHANGE(thread->blocked_own_signals, mask & OWN_SIGNALS);
    signals_release_postponed(thread);
    enum wait_end end = scheduler_wait(thread, wait);
    thread->blocked_own_signals = former_own;
    if (signals_block_all(thread, &unused)) {
        signals_set_mask(former);
        return end;
    }
    thread->signal.mask = former;
    thread->signal.has_temporary_mask = true;
    thread->signal.temporary_mask = mask;
    return WAIT_DISTURBED;
}

static long poll_until_deadline(struct thread *thread, struct poll_call *call)
{
    struct pollfd polled[MAX_POLLED];
    struct wait wait = {call->deadline, polled};
    bool may_wait_here = poll_call_keep_sets(call);
    for (enum wait_end end = WAIT_DISTURBED; may_wait_here;) {
        long result = poll_for(thread, call, 0);
        if (result || !program_clock_until(call->deadline))
            return result;
        poll_call_write_sets(call);
        /* poll reports a hang-up that select was not asked about, and would do so for ever. */
        if ((end == WAIT_WOKEN && call->kind == CALL_SELECTS) || !list_descriptors(call, &wait))
            break;
        end = wait_under_mask(thread, call, &wait);
        if (end == WAIT_DISTURBED && thread->has_signal)
            return waits_interrupted(thread, false);
        if (end == WAIT_TIMED_OUT) {
            memset(call->sets, 0, sizeof call->sets);
            poll_call_write_sets(call);
            return 0;
        }
        may_wait_here = !wait.must_move;
    }
    long result = poll_for(thread, call, program_clock_until(call->deadline));
    if (!result)
        program_clock_advance_to(call->deadline);
    return result;
}

long waits_poll(struct thread *thread, long number, long arguments[6])
{
    struct poll_call call;
    TRY(poll_call_read(&call, number, arguments));
    long result = poll_until_deadline(thread, &call);
    poll_call_tell_time_left(&call);
    return result;
}

/* Reading and writing */

static bool is_ready(struct pollfd polled)
{
    return SYSTEM(poll, &polled, 1, 0);
}

static bool is_blocking(int fd, int unfit_mode)
{
    long flags = SYSTEM(fcntl, fd, F_GETFL);
    return flags >= 0 && !(flags & O_NONBLOCK) && (flags & O_ACCMODE) != unfit_mode;
}

/* 0 if it has none, or is no socket. */
static uint64_t socket_timeout(int fd, int option)
{
    struct timeval timeout = {0};
    SYSTEM(getsockopt, fd, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    return nanoseconds_of_timeval(timeout);
}

/* For a call on a blocking descriptor. The kernel keeps a socket's timeout, and the clock must
 * agree once that has expired. */
static long block_in_kernel(struct thread *thread, long number, long arguments[6], int option)
{
    uint64_t deadline = program_clock_after(socket_timeout(arguments[0], option));
    long result = scheduler_call_kernel(thread, number, arguments, true);
    if (result == -EAGAIN || result == -EINPROGRESS)
        program_clock_advance_to(deadline);
    return result;
}

/* Whether the call blocks exactly as long as poll says. A terminal's read need not, and a call that
 * does not suit the descriptor fails at once. */
static bool follows_poll(int fd, long number)
{
    struct statfs system = {0};
    SYSTEM(fstatfs, fd, &system);
    if (system.f_type != SOCKFS_MAGIC)
        return system.f_type == PIPEFS_MAGIC && (number == SYS_read || number == SYS_readv);
    int listens = false;
    SYSTEM(getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    return listens == (number == SYS_accept || number == SYS_accept4) &&
           !socket_timeout(fd, SO_RCVTIMEO);
}

long waits_read(struct thread *thread, long number, long arguments[6], size_t size, int flags)
{
    struct pollfd polled = {arguments[0], POLLIN};
    struct wait wait = {NO_DEADLINE, &polled, 1};
    while (!(flags & MSG_DONTWAIT) && !is_ready(polled) && is_blocking(polled.fd, O_WRONLY)) {
        if (flags & (MSG_OOB | MSG_ERRQUEUE))
            return scheduler_call_kernel(thread, number, arguments, true);
        if (!size || wait.must_move || !follows_poll(polled.fd, number) || !has_room_for(1))
            return block_in_kernel(thread, number, arguments, SO_RCVTIMEO);
        if (scheduler_wait(thread, &wait) == WAIT_DISTURBED && thread->has_signal)
            return waits_interrupted(thread, true);
    }
    return scheduler_call_kernel(thread, number, arguments, flags & MSG_WAITALL);
}

static bool is_channel(int fd)
{
    struct stat status = {0};
    SYSTEM(fstat, fd, &status);
    return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

/* A write may block halfway, or go through when poll says that it would not. */
long waits_write(struct thread *thread, long number, long arguments[6], size_t size, int flags)
{
    int fd = arguments[0];
    bool may_block = !(flags & MSG_DONTWAIT) &&
                     (size > PIPE_BUF ? is_channel(fd) : !is_ready((struct pollfd){fd, POLLOUT})) &&
                     is_blocking(fd, O_RDONLY);
    return may_block ? block_in_kernel(thread, number, arguments, SO_SNDTIMEO)
                     : scheduler_call_kernel(thread, number, arguments, false);
}
