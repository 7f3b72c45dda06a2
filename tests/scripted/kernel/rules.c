#include "scripted/kernel/rules.h"

#include "os/perf/access.h"
#include "os/proc/cpus.h"
#include "os/proc/sysfs.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

bool rules_predate(unsigned version)
{
    return script.version && script.version < version;
}

bool rules_allow(int level)
{
    return !script.is_unprivileged || access_read().paranoid <= level;
}

/* How many of each kind a version knows. Each list has only ever grown at its end. */
struct vocabulary {
    unsigned version;
    unsigned attribute_bytes, flags, sample_types, branch_types, read_formats, software_events;
};

static const struct vocabulary vocabularies[] = {
    {LINUX(5, 4), 112, 32, 20, 17, 4, 11},  {LINUX(5, 5), 120, 32, 21, 17, 4, 11},
    {LINUX(5, 7), 120, 33, 22, 18, 4, 11},  {LINUX(5, 9), 120, 34, 22, 18, 4, 11},
    {LINUX(5, 11), 120, 34, 24, 18, 4, 11}, {LINUX(5, 12), 120, 35, 25, 18, 4, 11},
    {LINUX(5, 13), 128, 38, 25, 18, 4, 12}, {LINUX(6, 0), 128, 38, 25, 18, 5, 12},
    {LINUX(6, 1), 128, 38, 25, 19, 5, 12},
};

static int check_vocabulary(const struct perf_event_attr *attr)
{
    const struct vocabulary *known = &vocabularies[LENGTH_OF(vocabularies) - 1];
    while (known > vocabularies && rules_predate(known->version))
        known--;
    for (size_t at = known->attribute_bytes; at < sizeof *attr; at++)
        if (((const char *)attr)[at])
            return -E2BIG;
    uint64_t flags; /* the bit fields, which follow read_format */
    memcpy(&flags,
           (const char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof flags,
           sizeof flags);
    if (flags >> known->flags || attr->sample_type >> known->sample_types ||
        attr->branch_sample_type >> known->branch_types || attr->read_format >> known->read_formats)
        return -EINVAL;
    return attr->type == PERF_TYPE_SOFTWARE && attr->config >= known->software_events ? -ENOENT : 0;
}

static bool sees_kernel(const struct perf_event_attr *attr)
{
    return !attr->exclude_kernel || attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL ||
           (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel);
}

int rules_check_request(const struct scripted_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    int code = check_vocabulary(attr);
    if (code)
        return code;
    if (sees_kernel(attr) && !rules_allow(PARANOID_FOR_KERNEL_MODE))
        return -EACCES;
    if ((attr->remove_on_exec && attr->enable_on_exec) || attr->sample_stack_user % 8 ||
        attr->sample_stack_user >= UINT16_MAX ||
        (attr->freq && attr->sample_freq > access_highest_frequency()))
        return -EINVAL;
    /* Linux 6.12 allows this for some, but no earlier one does. */
    if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
        return -EINVAL;
    bool is_software = attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
                       attr->type == PERF_TYPE_BREAKPOINT;
    return is_software && attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? -EOPNOTSUPP : 0;
}

int rules_check_place(const struct scripted_event *event)
{
    if (event->tid == -1 && !rules_allow(PARANOID_FOR_CPUS))
        return -EACCES;
    const struct scripted_event *leader = event->leader;
    bool may_join = leader->leader == leader && leader->tid == event->tid &&
                    leader->cpu == event->cpu && leader->attr.inherit == event->attr.inherit &&
                    leader->attr.clockid == event->attr.clockid && !event->attr.pinned &&
                    !event->attr.exclusive;
    return leader == event || may_join ? 0 : -EINVAL;
}

int rules_check_locked_memory(size_t more_pages)
{
    struct rlimit limit;
    struct cpus online;
    int64_t kibibytes_per_cpu;
    if (rules_allow(-1) || getrlimit(RLIMIT_MEMLOCK, &limit) || cpus_online(&online, NULL) ||
        sysfs_read_number(&kibibytes_per_cpu, "/proc/sys/kernel/perf_event_mlock_kb"))
        return 0;
    size_t page = getpagesize(), locked = more_pages;
    ARRAY_EACH (event, &script.events)
        locked += (*event)->page ? (*event)->mapped_pages : 0;
    size_t allowed = kibibytes_per_cpu * 1024 / page * cpus_count(&online) + limit.rlim_cur / page;
    return locked > allowed ? -EPERM : 0;
}

/* No request has been added since Linux 4.17. */
int rules_check_ioctl(unsigned long request)
{
    return _IOC_NR(request) <= _IOC_NR(PERF_EVENT_IOC_MODIFY_ATTRIBUTES) ? 0 : -ENOTTY;
}
