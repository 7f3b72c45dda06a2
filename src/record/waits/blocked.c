#include "record/waits/blocked.h"

#include "base/array.h"
#include "base/text.h"
#include "os/perf/access.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* "running", or the call's number, its arguments if there is a call, and the two registers. */
int blocked_thread_read(pid_t tid, int *fd, struct blocked_thread *thread)
{
    char text[256] = "", *at;
    if (*fd < 0)
        *fd = open(FORMATTED("/proc/%d/syscall", tid), O_RDONLY | O_CLOEXEC);
    if (*fd < 0 || pread(*fd, text, sizeof text - 1, 0) < 0)
        return task_is_alive(tid) ? -EPERM : -ESRCH;
    *thread = (struct blocked_thread){.call = strtol(text, &at, 10)};
    if (at == text)
        return -EBUSY;
    for (size_t i = 0; thread->call >= 0 && i < LENGTH_OF(thread->arguments); i++)
        thread->arguments[i] = strtoull(at, &at, 16);
    thread->stack_pointer = strtoull(at, &at, 16);
    thread->program_counter = strtoull(at, &at, 16);
    return thread->program_counter || task_is_alive(tid) ? 0 : -ESRCH;
}

const char *blocked_thread_refusal(pid_t tid)
{
    int64_t scope = 0;
    sysfs_read_number(&scope, "/proc/sys/kernel/yama/ptrace_scope");
    if (access_owner_of(tid) != getuid())
        return "it is another user's; run as that user, or with CAP_SYS_PTRACE";
    if (!task_is_dumpable(tid))
        return "it has changed its user or turned off core dumps, so it takes CAP_SYS_PTRACE";
    return scope ? "kernel.yama.ptrace_scope forbids it; set that to 0, or let tallyho record "
                   "start the program"
                 : "the kernel does not allow tracing it; that takes CAP_SYS_PTRACE";
}

char thread_state_letter(pid_t tid)
{
    uint64_t fields[STAT_FIELDS];
    return (char)(task_read_stat(tid, false, fields) ? 0 : fields[STAT_STATE]);
}

bool thread_is_stopped(struct map *stops, pid_t pid, pid_t tid, const struct blocked_thread *thread)
{
    uint64_t *first = map_upsert(stops, pid);
    if (first && !*first)
        *first = (uint8_t)thread_state_letter(pid);
    if (first && (*first == 'S' || *first == 'R') && thread->call >= 0)
        return false;
    char letter = thread_state_letter(tid);
    return letter == 'T' || letter == 't';
}

uint64_t thread_run_delay_ns(pid_t tid)
{
    char text[128], *at;
    if (sysfs_read(text, sizeof text, "/proc/%d/schedstat", tid) < 0)
        return 0;
    strtoull(text, &at, 10); /* its time on a CPU */
    return strtoull(at, NULL, 10);
}
