/* perf_event_open. */
#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/attribute.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/reading.h"
#include "translator/instruments/pmu/relay.h"
#include "translator/instruments/pmu/socket.h"
#include "translator/instruments/pmu/task_state.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

enum {
    KNOWN_FLAGS =
        PERF_FLAG_FD_NO_GROUP | PERF_FLAG_FD_OUTPUT | PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC,
};

struct opening {
    struct perf_event_attr attr;
    struct event_code code;
    pid_t tid;
    int cpu, group_fd;
    unsigned long flags;
    uint64_t group; /* the serial number of group_fd's event, or 0 */
    struct arena_task *task;
    struct perf_event_attr kernels_attr; /* for one of the kernel's events, as is the next */
    int fd;
};

static bool joins_group(const struct opening *how)
{
    return how->group_fd != -1 && !(how->flags & PERF_FLAG_FD_NO_GROUP);
}

static bool is_for_task(const struct opening *how)
{
    return how->tid != -1 && !(how->flags & PERF_FLAG_PID_CGROUP);
}

static bool has_cpu(int cpu)
{
    if (arena->pins.mask & PIN_CPUS)
        return (unsigned)cpu < arena->pins.cpu_count;
    char path[64];
    format_text(path, sizeof path, "/sys/devices/system/cpu/cpu%d", cpu);
    return !SYSTEM(access, path, F_OK) || (cpu >= 0 && SYSTEM(access, "/sys/devices", F_OK));
}

/* Tries again while the target is in the middle of an exec. */
static int with_lock(int (*step)(struct opening *), struct opening *how)
{
    for (int pauses = 0; pauses < MOST_PAUSES; pauses++, pmu_pause()) {
        HOLD_PMU_LOCK;
        int code = step(how);
        if (code != -EAGAIN)
            return code;
    }
    return -EBUSY;
}

static int find_task(struct opening *how)
{
    return how->tid < 0 ? -ESRCH : task_find(how->tid, &how->task);
}

static bool samples_group(const struct perf_event_attr *attr)
{
    return attr->sample_period && attr->sample_type & PERF_SAMPLE_READ &&
           attr->read_format & PERF_FORMAT_GROUP;
}

/* Whether the samples of a mixed group's member would lack some counts. The kernel does not know of
 * our members, and its own can be read only in this process, as sums over all their threads. */
static bool would_lack_counts(const struct opening *how, const struct perf_event_attr *attr,
                              bool is_kernels)
{
    return samples_group(attr) &&
           (is_kernels || attr->inherit ||
            how->task->first_of_process != thread_current()->task->first_of_process);
}

static int check_group(const struct opening *how, const struct event *leader)
{
    if (!leader)
        return -EBADF;
    const struct counter *root = counter_at(leader->root_counter);
    size_t size = 0;
    bool is_kernels = !how->code.added, is_mixed = false;
    bool lacks_counts = would_lack_counts(how, &how->attr, is_kernels);
    MEMBERS_EACH (member, leader) {
        size++;
        is_mixed |= member->is_kernels != is_kernels;
        lacks_counts |= would_lack_counts(how, &member->attr, member->is_kernels);
    }
    bool is_valid = leader->leader == event_number(leader) && root &&
                    &arena->tasks[root->task] == how->task && leader->cpu == how->cpu &&
                    leader->attr.inherit == how->attr.inherit &&
                    attribute_clock(&leader->attr) == attribute_clock(&how->attr) &&
                    !how->attr.pinned && !how->attr.exclusive && size < MAX_GROUP_SIZE;
    return !is_valid ? -EINVAL : is_mixed && lacks_counts ? -EOPNOTSUPP : 0;
}

/* Lists an event, which is closed until it has been given its descriptor. */
static int add_event(struct opening *how, struct event **added)
{
    struct event *leader = joins_group(how) ? event_with_serial(how->group) : NULL;
    TRY(find_task(how));
    if (joins_group(how))
        TRY(check_group(how, leader));
    struct event *event = *added = event_create(&how->attr);
    if (!event)
        return -ENOMEM;
    event->code = how->code;
    event->cpu = how->cpu;
    event->is_kernels = !how->code.added;
    event->is_closed = true;
    /* A thread may have chosen the event's CPU by sched_getcpu. */
    if (!how->task->pmu.first_counter || (how->cpu >= 0 && how->task == thread_current()->task)) {
        task_locate(how->task);
        counters_update_task(how->task);
    }
    struct counter *counter = counter_create(event, how->task);
    if (!counter)
        return -ENOMEM;
    event->root_counter = counter_number(counter);
    if (leader && leader->serial)
        event_join(event, leader);
    return 0;
}

static void finish_event(struct event **event)
{
    if (*event && !(*event)->is_closed)
        counters_update_group(*event);
    if (*event)
        event_release(*event);
}

static void give_descriptor(struct event *event, int fd)
{
    event->is_closed = false;
    descriptor_note(fd, event->serial);
}

static int add_own_event(struct opening *how)
{
    struct event *group = event_with_serial(how->group);
    if (how->group_fd != -1 && !group)
        return -EBADF;
    AUTO(finish_event) struct event *event = NULL;
    TRY(add_event(how, &event));
    if (how->flags & PERF_FLAG_FD_OUTPUT && how->group_fd != -1)
        TRY(relay_redirect(event, group));
    int fd = socket_open(event, how->flags & PERF_FLAG_FD_CLOEXEC);
    TRY(fd);
    give_descriptor(event, fd);
    return fd;
}

/* Whole CPUs are refused as they are to a user without privileges. */
static long open_own(struct thread *thread, struct opening *how)
{
    if (how->flags & ~KNOWN_FLAGS)
        return -EINVAL;
    TRY(attribute_check(&how->attr, &how->code));
    if (how->group_fd != -1 && !how->group)
        return -EBADF;
    if (how->cpu == -1 ? !is_for_task(how) : !has_cpu(how->cpu))
        return -EINVAL;
    if (!is_for_task(how))
        return -EACCES;
    int fd = with_lock(add_own_event, how);
    if (fd >= 0)
        needs_meet(thread, how->task);
    return fd;
}

/* For one of the kernel's events. Returns whether its leader is ours. The kernel then opens it
 * alone, and it is switched with that leader. */
static int prepare_to_join(struct opening *how)
{
    struct perf_event_attr *alone = &how->kernels_attr;
    const struct event *leader = event_with_serial(how->group);
    if (!leader || (leader->is_kernels && !(joins_group(how) && group_has_own_event(leader))))
        return false;
    if (!is_for_task(how) || how->flags & PERF_FLAG_FD_OUTPUT)
        return -EINVAL;
    if (!joins_group(how))
        return true;
    TRY(find_task(how));
    TRY(check_group(how, leader));
    if (leader->is_kernels)
        return false;
    const struct counter *root = counter_at(leader->root_counter);
    alone->enable_on_exec = (root->is_enabled || root->awaits_exec) &&
                            (!alone->disabled || alone->enable_on_exec) &&
                            (root->awaits_exec || alone->enable_on_exec);
    alone->disabled |= !root->is_enabled;
    alone->inherit_thread = leader->attr.inherit_thread;
    return true;
}

static int add_kernels_event(struct opening *how)
{
    AUTO(finish_event) struct event *event = NULL;
    TRY(add_event(how, &event));
    TRY(SYSTEM(ioctl, how->fd, PERF_EVENT_IOC_ID, &event->id));
    give_descriptor(event, how->fd);
    return 0;
}

static long open_kernels(struct thread *thread, struct opening *how)
{
    /* The program's code runs from elsewhere, so this would count nothing. */
    if (how->attr.type == PERF_TYPE_BREAKPOINT && how->attr.bp_type == HW_BREAKPOINT_X &&
        is_for_task(how) && !with_lock(find_task, how))
        return -EOPNOTSUPP;
    struct perf_event_attr *attr = &how->kernels_attr;
    *attr = how->attr;
    attr->size = sizeof *attr;
    /* Its records must sort among ours, and only the kernel can read its own default clock. */
    attr->clockid = attribute_clock(attr);
    attr->use_clockid = true;
    /* A clock counts the same either way, and then needs no more privileges than our events. */
    attr->exclude_kernel |= event_code_is_clock(attr) && !attr->sample_period && is_for_task(how);
    int is_detached = how->group ? with_lock(prepare_to_join, how) : false;
    TRY(is_detached);
    how->fd = dispatch_call(thread, SYS_perf_event_open,
                            (const long[6]){(long)attr, how->tid, how->cpu,
                                            is_detached ? -1 : how->group_fd, (long)how->flags});
    int code = how->fd >= 0 && is_for_task(how) ? with_lock(add_kernels_event, how) : 0;
    if (!code || !is_detached)
        return how->fd;
    SYSTEM(close, how->fd); /* it would be missing from its group */
    return code;
}

long pmu_open(struct thread *thread, const long arguments[6])
{
    struct opening how = {.tid = arguments[1], arguments[2], arguments[3], arguments[4]};
    int code = attribute_read(&how.attr, (struct perf_event_attr *)arguments[0]);
    bool is_own = event_code_is_hardware(how.attr.type);
    if (code)
        return is_own ? code : CALL_IS_KERNELS;
    how.group = arena->pmu.slab ? descriptor_serial(thread, how.group_fd) : 0;
    if (is_own)
        return open_own(thread, &how);
    /* A clock that we can't sample, such as a whole CPU's, is still the kernel's to answer for. */
    struct opening clock = how;
    long fd = attribute_adopt_clock(&clock.attr) ? open_own(thread, &clock) : -ENOENT;
    return fd >= 0 ? fd : open_kernels(thread, &how);
}
