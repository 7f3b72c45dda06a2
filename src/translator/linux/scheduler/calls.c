#include "translator/linux/scheduler/calls.h"

#include "translator/linux/scheduler/alarm.h"
#include "translator/linux/scheduler/futexes.h"
#include "translator/linux/scheduler/placement.h"
#include "translator/linux/scheduler/poll_call.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/scheduler/spins.h"
#include "translator/linux/scheduler/waits.h"
#include "translator/linux/syscalls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Newer than the oldest headers that we build with. */
enum {
    CALL_PIDFD_SEND_SIGNAL = 424,
    CALL_IO_URING_ENTER = 426,
    CALL_FUTEX_WAITV = 449,
    CALL_FUTEX_WAKE = 454,
    CALL_FUTEX_WAIT,
    CALL_FUTEX_REQUEUE,
};

enum {
    /* What a system call counts as, for the clock. A loop that runs until a deadline would take
     * very long if these were far below the truth. */
    CALL_INSTRUCTIONS = 4000,
    CLONE_INSTRUCTIONS = 200000,
    SHORTEST_LONE_WAIT_NS = 1000000,
};

static bool has_timer_fired;
static uint64_t timer_files; /* a bit for each descriptor, modulo 64, that has been a timerfd */
static uint64_t cpu_timers;  /* likewise, for each timer that goes by CPU time */

static bool sends_signal(long number)
{
    return number == SYS_kill || number == SYS_tkill || number == SYS_tgkill ||
           number == SYS_rt_sigqueueinfo || number == SYS_rt_tgsigqueueinfo ||
           number == CALL_PIDFD_SEND_SIGNAL;
}

static bool awaits_signal(long number)
{
    return number == SYS_pause || number == SYS_rt_sigsuspend || number == SYS_rt_sigtimedwait;
}

static bool awaits_child(long number)
{
    return number == SYS_wait4 || number == SYS_waitid;
}

bool calls_may_end(long cause, long blocked)
{
    if (sends_signal(cause))
        return true;
    if (blocked == SYS_futex)
        return cause == SYS_futex || cause == SYS_exit;
    return !awaits_signal(blocked) && !awaits_child(blocked);
}

void calls_note_outside_event(uint64_t waited)
{
    arena->variation_sources |= VARIES_BY_PROCESS;
    program_clock_add_wait(waited);
}

void calls_note_lone_wait(uint64_t length)
{
    if (length >= SHORTEST_LONE_WAIT_NS)
        calls_note_outside_event(length);
    else
        program_clock_add_wait(length);
}

void calls_note_signal(struct thread *thread, bool is_entry)
{
    const siginfo_t *info = &thread->signal.info;
    has_timer_fired |= is_entry && info->si_code == SI_TIMER;
}

static long send_signal(struct thread *thread, long number, long arguments[6])
{
    bool names_both = number == SYS_tgkill || number == SYS_rt_tgsigqueueinfo;
    bool names_thread = names_both || number == SYS_tkill;
    int target = arguments[names_both];
    bool is_for_all = !names_thread && (number == CALL_PIDFD_SEND_SIGNAL || target <= 0 ||
                                        target == thread->task->pid);
    if (is_for_all || names_thread)
        scheduler_disturb(is_for_all ? 0 : target);
    return scheduler_call_kernel(thread, number, arguments, false);
}

/* The child has told the time, so how long it really took is of no account. */
static long await_child(struct thread *thread, long number, long arguments[6])
{
    bool may_block = !(arguments[number == SYS_wait4 ? 2 : 3] & WNOHANG);
    long result =
        scheduler_call_kernel(thread, number, arguments, may_block && scheduler_thread_count() > 1);
    if (result > 0 || (!result && number == SYS_waitid))
        program_clock_follow_others();
    return result;
}

/* Only a FIFO blocks. */
static long open_file(struct thread *thread, long number, long arguments[6])
{
    const long *rest = arguments + (number == SYS_openat);
    struct stat status = {0};
    if (scheduler_thread_count() > 1 && !(rest[1] & (O_NONBLOCK | O_DIRECTORY | O_PATH)))
        SYSTEM(newfstatat, number == SYS_openat ? arguments[0] : AT_FDCWD, rest[0], &status);
    return scheduler_call_kernel(thread, number, arguments, S_ISFIFO(status.st_mode));
}

/* libc asks about each descriptor that it opens, and other programs change the times of shared
 * folders. So only a regular file that is asked about by name counts. */
static long stat_file(struct thread *thread, long number, long arguments[6])
{
    long result = scheduler_call_kernel(thread, number, arguments, false);
    bool has_folder = number == SYS_statx || number == SYS_newfstatat;
    const char *path = (const char *)arguments[has_folder];
    char initial;
    struct stat old;
    struct statx new;
    if (result || !path || copy_checked(&initial, path, 1) || !initial)
        return result;
    if (number != SYS_statx) {
        if (!copy_checked(&old, (void *)arguments[has_folder + 1], sizeof old) &&
            S_ISREG(old.st_mode))
            program_clock_note_file(old.st_mtim);
    } else if (!copy_checked(&new, (void *)arguments[4], sizeof new) && S_ISREG(new.stx_mode)) {
        program_clock_note_file((struct timespec){new.stx_mtime.tv_sec, new.stx_mtime.tv_nsec});
    }
    return 0;
}

static long create_timer(struct thread *thread, long arguments[6])
{
    long result = scheduler_call_kernel(thread, SYS_timer_create, arguments, false);
    unsigned id;
    if (!result && !copy_checked(&id, (void *)arguments[2], sizeof id))
        cpu_timers = (cpu_timers & ~(1ULL << id % 64)) |
                     (uint64_t)!program_clock_elapses(arguments[0]) << id % 64;
    return result;
}

/* A time on the pinned clock means nothing to the kernel, so it gets the time that is left. A timer
 * does not tell its clock. */
static long set_timer(struct thread *thread, long number, const long arguments[6])
{
    struct itimerspec times;
    long changed[6];
    memcpy(changed, arguments, sizeof changed);
    bool is_of_cpu = number == SYS_timer_settime && cpu_timers >> (arguments[0] & 63) & 1;
    if (arena->pins.mask & PIN_CLOCK && arguments[1] & TIMER_ABSTIME && !is_of_cpu &&
        !copy_checked(&times, (void *)arguments[2], sizeof times) &&
        nanoseconds_of(times.it_value)) {
        clockid_t clock = program_clock_nearest(times.it_value);
        uint64_t moment;
        TRY(waits_read_deadline((long)&times.it_value, clock, &moment));
        uint64_t now = program_clock_now();
        times.it_value = timespec_of(moment > now ? moment - now : 1);
        changed[1] &= ~TIMER_ABSTIME;
        changed[2] = (long)&times;
    }
    return scheduler_call_kernel(thread, number, changed, false);
}

/* 0 if the pieces are all empty, or can't be read: the call then returns at once. */
static size_t first_piece_size(const struct iovec *pieces, size_t count)
{
    struct iovec piece = {0};
    while (!piece.iov_len && count-- && !copy_checked(&piece, pieces++, sizeof piece))
        continue;
    return piece.iov_len;
}

/* Until the clock is read or a second thread starts, it does not matter whether these block. */
static long transfer(struct thread *thread, long number, long arguments[6])
{
    switch (preemption_counts_work ? number : -1) {
    case SYS_read:
        return waits_read(thread, number, arguments, arguments[2], 0);
    case SYS_recvfrom:
        return waits_read(thread, number, arguments, arguments[2], arguments[3]);
    case SYS_readv:
        return waits_read(thread, number, arguments,
                          first_piece_size((void *)arguments[1], arguments[2]), 0);
    case SYS_accept:
    case SYS_accept4:
        return waits_read(thread, number, arguments, SIZE_MAX, 0);
    case SYS_recvmsg:
        return waits_read(thread, number, arguments, SIZE_MAX, arguments[2]);
    case SYS_recvmmsg:
        return waits_read(thread, number, arguments, 0, arguments[3] | MSG_WAITALL);
    case SYS_write:
        return waits_write(thread, number, arguments, arguments[2], 0);
    case SYS_sendto:
        return waits_write(thread, number, arguments, arguments[2], arguments[3]);
    case SYS_writev:
    case SYS_sendfile:
    case SYS_connect:
        return waits_write(thread, number, arguments, SIZE_MAX, 0);
    case SYS_sendmsg:
        return waits_write(thread, number, arguments, SIZE_MAX, arguments[2]);
    case SYS_sendmmsg:
        return waits_write(thread, number, arguments, SIZE_MAX, arguments[3]);
    default:
        return scheduler_call_kernel(thread, number, arguments, false);
    }
}

static bool may_block(long number, const long arguments[6])
{
    switch (number) {
    case SYS_flock:
        return !(arguments[1] & (LOCK_NB | LOCK_UN));
    case SYS_fcntl:
        return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW;
    case CALL_IO_URING_ENTER:
        return (unsigned)arguments[2];
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice:
    case SYS_msgsnd:
    case SYS_msgrcv:
    case SYS_semop:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return true;
    default:
        return awaits_signal(number);
    }
}

static long route(struct thread *thread, long number, long arguments[6])
{
    switch (number) {
    case SYS_futex:
        return futexes_call(thread, arguments);
    case CALL_FUTEX_WAITV:
    case CALL_FUTEX_WAIT:
        futexes_leave_to_kernel();
        return waits_call_until(thread, number, arguments, number == CALL_FUTEX_WAIT ? 4 : 3,
                                arguments[number == CALL_FUTEX_WAIT ? 5 : 4]);
    case CALL_FUTEX_WAKE:
    case CALL_FUTEX_REQUEUE:
        futexes_leave_to_kernel();
        break;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return waits_call_until(thread, number, arguments, 4, CLOCK_REALTIME);
    case SYS_rt_sigtimedwait:
    case SYS_semtimedop:
        return waits_call_until(thread, number, arguments, 2 + (number == SYS_semtimedop),
                                RELATIVE);
    case SYS_sched_yield:
        if (scheduler_thread_count() == 1)
            break;
        spins_give_way(thread);
        return 0;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return waits_sleep(thread, number, arguments);
    case SYS_open:
    case SYS_openat:
        return open_file(thread, number, arguments);
    case SYS_close:
    case CALL_CLOSE_RANGE:
        scheduler_release_descriptors(thread, arguments[0], arguments[number != SYS_close]);
        break;
    case SYS_dup2:
    case SYS_dup3:
        scheduler_release_descriptors(thread, arguments[1], arguments[1]);
        break;
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
    case SYS_statx:
        return stat_file(thread, number, arguments);
    case SYS_alarm:
        return alarm_call(thread, number, arguments);
    case SYS_setitimer:
    case SYS_getitimer:
        if ((int)arguments[0] == ITIMER_REAL)
            return alarm_call(thread, number, arguments);
        break;
    case SYS_timer_create:
        return create_timer(thread, arguments);
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        timer_files |= (uint64_t)(number == SYS_timerfd_settime) << (arguments[0] & 63);
        program_clock_note_timer();
        return set_timer(thread, number, arguments);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        program_clock_add_work(CLONE_INSTRUCTIONS);
        placement_release(thread);
        break;
    case SYS_execve:
    case SYS_execveat:
        placement_release(thread);
        break;
    case SYS_set_tid_address:
        thread->turn.cleared_at_exit = arguments[0];
        break;
    default:
        break;
    }
    if (is_poll_call(number))
        return waits_poll(thread, number, arguments);
    if (sends_signal(number))
        return send_signal(thread, number, arguments);
    if (awaits_child(number))
        return await_child(thread, number, arguments);
    return may_block(number, arguments) ? scheduler_call_kernel(thread, number, arguments, true)
                                        : transfer(thread, number, arguments);
}

long calls_make(struct thread *thread, long number, long arguments[6])
{
    long result;
    if (!thread->turn.state) {
        program_clock_publish(thread);
        return program_clock_answer(thread, number, arguments, &result)
                   ? result
                   : syscalls_forward(thread, number, arguments);
    }
    scheduler_enter(thread);
    if (EXCHANGE(has_timer_fired, false))
        program_clock_follow_timers();
    bool reads_clock = program_clock_answer(thread, number, arguments, &result);
    if (!reads_clock) {
        program_clock_publish(thread);
        result = route(thread, number, arguments);
        has_timer_fired |= number == SYS_read && result == sizeof(uint64_t) &&
                           timer_files >> (arguments[0] & 63) & 1;
    }
    preemption_after_call(thread, reads_clock || !preemption_counts_work ? 0 : CALL_INSTRUCTIONS);
    scheduler_leave(thread);
    return result;
}
