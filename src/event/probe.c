#include "event/probe.h"

#include "base/scope.h"
#include "event/refusal.h"

/* As counting does, this makes do with user mode where the kernel's share is denied. */
static int open_part(const struct event *event, struct perf_event_attr *attr, pid_t tid, int cpu,
                     int group_fd)
{
    int fd = kernel_perf_open(attr, tid, cpu, group_fd, 0);
    if (fd != -EACCES || event->names_modes || tid < 0)
        return fd;
    attr->exclude_kernel = attr->exclude_hv = true;
    int retried = kernel_perf_open(attr, tid, cpu, group_fd, 0);
    if (retried < 0 && retried != -ENOENT)
        attr->exclude_kernel = attr->exclude_hv = false;
    return retried < 0 && retried != -ENOENT ? fd : retried;
}

static bool part_opens(const struct event *event, const struct event_part *part, tly_error *why)
{
    struct perf_event_attr attr = part->attr;
    attr.disabled = true;
    pid_t tid = part->is_uncore ? -1 : 0;
    int cpu = part->is_uncore ? cpus_next(part->cpus, -1) : -1;
    int fd = open_part(event, &attr, tid, cpu, -1);
    if (fd < 0)
        event_explain_refusal(&attr, tid, cpu, fd, why);
    else
        kernel_perf_close(fd);
    return fd >= 0;
}

bool event_is_available(const struct event *event, tly_error *why)
{
    if (event->reason)
        return !FAIL(why, ENOTSUP, "%s", event->reason);
    if (event->source == TLY_SOURCE_EXACT)
        return !FAIL(why, ENOTSUP, "it needs --exact");
    ARRAY_EACH (part, &event->parts)
        if (!part_opens(event, part, why))
            return false;
    return true;
}
