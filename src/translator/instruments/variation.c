/* Notes what the program uses that can differ from run to run, for the runner to name if the counts
 * do. */
#include "translator/core/instrument.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

enum {
    GO_AFFINITY_BYTES = 8192
};

static bool start(void)
{
    return arena->notes_variation;
}

static void note(enum variation_source source)
{
    arena->variation_sources |= source;
}

static struct stat status_of(int fd)
{
    struct stat status = {0};
    SYSTEM(fstat, fd, &status);
    return status;
}

/* How much such a read gives depends on how far the writer has come. */
static void note_short_read(int fd)
{
    mode_t mode = status_of(fd).st_mode;
    if (S_ISFIFO(mode) || S_ISSOCK(mode))
        note(S_ISFIFO(mode) ? VARIES_BY_PIPE : VARIES_BY_PROCESS);
}

static void note_opened(int fd)
{
    struct stat status = status_of(fd);
    if (S_ISCHR(status.st_mode) &&
        (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9)))
        note(VARIES_BY_RANDOM_DEVICE);
}

static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    (void)thread;
    switch (number) {
    case SYS_getrandom:
        /* glibc's malloc asks for such a key in every process, and no path depends on it. */
        if (!arena->pins_random && arguments[1] &&
            (arguments[1] != 8 || arguments[2] != GRND_NONBLOCK))
            note(VARIES_BY_GETRANDOM);
        break;
    case SYS_sched_getaffinity:
        /* Every program is given AT_RANDOM. Go's runtime, which this size marks, depends on it. */
        if (!arena->pins_random && arguments[1] == GO_AFFINITY_BYTES)
            note(VARIES_BY_START_BYTES);
        break;
    case SYS_getcwd:
    case SYS_readlink:
    case SYS_readlinkat:
        if (result > 0)
            note(VARIES_BY_DIRECTORY);
        break;
    case SYS_open:
    case SYS_openat:
        if (result >= 0)
            note_opened(result);
        break;
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
    case SYS_times:
    case SYS_getrusage:
    case SYS_alarm:
        note(VARIES_BY_CLOCK);
        break;
    case SYS_setitimer:
        note((int)arguments[0] == ITIMER_REAL ? VARIES_BY_CLOCK : VARIES_BY_TIMER);
        break;
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        note(VARIES_BY_TIMER);
        break;
    case SYS_read:
    case SYS_readv:
        if (result == -EAGAIN || (result > 0 && (number == SYS_readv || result < arguments[2])))
            note_short_read(arguments[0]);
        break;
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_wait4:
    case SYS_waitid:
        if (result >= 0)
            note(VARIES_BY_PROCESS);
        break;
    default:
        break;
    }
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)thread;
    if (origin == ORIGIN_THREAD)
        note(VARIES_BY_THREADS);
}

const struct instrument variation = {start, .system_call_made = system_call_made,
                                     .thread_started = thread_started};
