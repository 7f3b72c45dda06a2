#include "os/proc/usage.h"

#include "os/clock.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <unistd.h>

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

/* A process's includes the times of the children that it has waited for. */
static int read_stat(pid_t id, bool is_whole_process, struct usage *usage)
{
    uint64_t fields[STAT_FIELDS];
    TRY(task_read_stat(id, is_whole_process, fields));
    usage->of[USAGE_MINOR_FAULTS] = fields[STAT_MINOR_FAULTS];
    usage->of[USAGE_MAJOR_FAULTS] = fields[STAT_MAJOR_FAULTS];
    usage->of[USAGE_FAULTS] = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
    usage->of[USAGE_USER_NS] =
        fields[STAT_USER_NS] + (is_whole_process ? fields[STAT_CHILDRENS_USER_NS] : 0);
    usage->of[USAGE_SYSTEM_NS] =
        fields[STAT_SYSTEM_NS] + (is_whole_process ? fields[STAT_CHILDRENS_SYSTEM_NS] : 0);
    usage->of[USAGE_CPU_NS] = usage->of[USAGE_USER_NS] + usage->of[USAGE_SYSTEM_NS];
    return 0;
}

int usage_of_process(pid_t pid, struct usage *usage)
{
    *usage = (struct usage){0};
    return read_stat(pid, true, usage);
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
        TRY(read_stat(tid, false, usage));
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
