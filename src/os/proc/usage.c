#include "os/proc/usage.h"

#include "os/clock.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STAT_SIZE = 1024
};

static uint64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

struct usage usage_from_rusage(const struct rusage *rusage)
{
    return (struct usage){{
        [USAGE_CPU_NS] = nanoseconds(rusage->ru_utime) + nanoseconds(rusage->ru_stime),
        [USAGE_USER_NS] = nanoseconds(rusage->ru_utime),
        [USAGE_SYSTEM_NS] = nanoseconds(rusage->ru_stime),
        [USAGE_FAULTS] = rusage->ru_minflt + rusage->ru_majflt,
        [USAGE_MINOR_FAULTS] = rusage->ru_minflt,
        [USAGE_MAJOR_FAULTS] = rusage->ru_majflt,
        [USAGE_SWITCHES] = rusage->ru_nvcsw + rusage->ru_nivcsw,
        [USAGE_PEAK_BYTES] = rusage->ru_maxrss * 1024ULL,
    }};
}

/* From the text of a stat file in /proc. */
static int parse_stat(char *text, bool with_children, struct usage *usage)
{
    /* Fields, as proc(5) numbers them. The awaited children's times follow the task's own. */
    enum {
        PARENT = 4,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TICKS = 14,
        SYSTEM_TICKS,
        CHILDRENS_USER_TICKS,
        CHILDRENS_SYSTEM_TICKS
    };
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S"))
        return -EINVAL;
    at += strlen(") S");
    uint64_t fields[CHILDRENS_SYSTEM_TICKS + 1] = {0},
                                             tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    for (int i = PARENT; i <= (with_children ? CHILDRENS_SYSTEM_TICKS : SYSTEM_TICKS); i++)
        fields[i] = strtoull(at, &at, 10);
    usage->of[USAGE_MINOR_FAULTS] = fields[MINOR_FAULTS];
    usage->of[USAGE_MAJOR_FAULTS] = fields[MAJOR_FAULTS];
    usage->of[USAGE_FAULTS] = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    usage->of[USAGE_USER_NS] = (fields[USER_TICKS] + fields[CHILDRENS_USER_TICKS]) * tick_ns;
    usage->of[USAGE_SYSTEM_NS] = (fields[SYSTEM_TICKS] + fields[CHILDRENS_SYSTEM_TICKS]) * tick_ns;
    usage->of[USAGE_CPU_NS] = usage->of[USAGE_USER_NS] + usage->of[USAGE_SYSTEM_NS];
    return 0;
}

static int read_thread_stat(pid_t tid, struct usage *usage)
{
    char text[STAT_SIZE];
    TRY((int)sysfs_read(text, sizeof text, "/proc/%d/task/%d/stat", tid, tid));
    return parse_stat(text, false, usage);
}

int usage_of_process(pid_t pid, struct usage *usage)
{
    *usage = (struct usage){0};
    char text[STAT_SIZE];
    TRY((int)sysfs_read(text, sizeof text, "/proc/%d/stat", pid));
    return parse_stat(text, true, usage);
}

int usage_of_thread(pid_t tid, unsigned wanted, struct usage *usage)
{
    if (tid == gettid()) {
        /* This also brings the thread's time up to date for getrusage. */
        uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        struct rusage rusage;
        if (getrusage(RUSAGE_THREAD, &rusage))
            return -errno;
        *usage = usage_from_rusage(&rusage);
        usage->of[USAGE_CPU_NS] = cpu_ns;
        return 0;
    }
    *usage = (struct usage){0};
    if (wanted & ~(1U << USAGE_SWITCHES | 1U << USAGE_PEAK_BYTES))
        TRY(read_thread_stat(tid, usage));
    int64_t finer; /* than ticks, where the kernel keeps it */
    if (wanted & 1U << USAGE_CPU_NS && !sysfs_read_number(&finer, "/proc/%d/schedstat", tid) &&
        finer)
        usage->of[USAGE_CPU_NS] = finer;
    struct task_status status = {0};
    if (wanted & 1U << USAGE_SWITCHES)
        TRY(task_read_status(tid, &status));
    usage->of[USAGE_SWITCHES] = status.context_switches;
    return 0;
}
