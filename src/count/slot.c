/* Opening one slot, with as much of what was asked as the kernel allows. */
#include "count/plan.h"
#include "event/refusal.h"
#include "os/limits.h"

static int open_attribute(const struct plan *plan, struct perf_event_attr attr,
                          const struct opening *how)
{
    const struct target_site *where = how->where;
    bool leads = how->leader_fd < 0;
    attr.read_format = how->read_format;
    attr.inherit = how->inherits;
    /* Members follow their leader. Toggling them too stalls some until the next switch. */
    attr.disabled = leads && how->is_disabled;
    attr.enable_on_exec = leads && how->starts_at_exec;
    attr.pinned &= leads;
    attr.exclusive &= leads;
    int fd = kernel_perf_open(&attr, where->tid, where->cpu, how->leader_fd, where->flags);
    if (fd == -EMFILE && plan->options.may_raise_limits && limits_raise_files())
        fd = kernel_perf_open(&attr, where->tid, where->cpu, how->leader_fd, where->flags);
    return fd;
}

int plan_open_clock(const struct plan *plan, const struct opening *how)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    return open_attribute(plan, clock, how);
}

/* Without the kernel's share these read 0, and with no error. */
static bool happens_only_in_kernel(const struct event *event, const struct slot *slot)
{
    return event->meaning == EVENT_CONTEXT_SWITCHES || event->meaning == EVENT_MIGRATIONS ||
           event->meaning == EVENT_CGROUP_SWITCHES ||
           (slot->attr.type == PERF_TYPE_TRACEPOINT && !event->names_modes);
}

static bool is_clock(const struct event *event)
{
    return event->meaning == EVENT_TASK_CLOCK || event->meaning == EVENT_CPU_CLOCK;
}

/* Tries the settings that change how an event is counted, but not what. */
static int open_as_able(const struct plan *plan, const struct event *event,
                        struct perf_event_attr *attr, const struct opening *how)
{
    struct perf_event_attr tried = *attr;
    if (event->wants_most_precise)
        tried.precise_ip = 3;
    int fd = open_attribute(plan, tried, how);
    while (event->wants_most_precise && tried.precise_ip && (fd == -EOPNOTSUPP || fd == -EINVAL)) {
        tried.precise_ip--;
        fd = open_attribute(plan, tried, how);
    }
    if (fd == -EOPNOTSUPP && !tried.exclude_guest && !tried.exclude_host) {
        tried.exclude_guest = 1; /* Apple's PMUs can count nothing else */
        fd = open_attribute(plan, tried, how);
    }
    if (fd >= 0)
        *attr = tried;
    return fd;
}

static const char *join(struct plan *plan, const char *first, const char *second)
{
    if (!first || !second || !second[0])
        return first ?: second;
    return intern_format(&plan->reasons, "%s; %s", first, second) ?: "out of memory";
}

static tly_status explain(struct plan *plan, const struct slot *slot, const struct opening *how,
                          int code, const char **reason)
{
    tly_error why = {0};
    pid_t tid = how->where->flags & PERF_FLAG_PID_CGROUP ? -1 : how->where->tid;
    tly_status status = event_explain_refusal(&slot->attr, tid, how->where->cpu, code, &why);
    *reason = join(plan, intern_string(&plan->reasons, why.message) ?: "out of memory", why.hint);
    return status;
}

static int open_first(struct plan *plan, struct slot *slot, const struct opening *how)
{
    const struct event *event = &plan->events->events.items[slot->event];
    int fd = open_as_able(plan, event, &slot->attr, how);
    if (fd != -EACCES || event->names_modes || slot->attr.exclude_kernel ||
        happens_only_in_kernel(event, slot))
        return fd;

    struct perf_event_attr user_mode = slot->attr;
    user_mode.exclude_kernel = user_mode.exclude_hv = 1;
    fd = open_as_able(plan, event, &user_mode, how);
    if (fd == -EINVAL || fd == -EOPNOTSUPP) /* this PMU cannot tell the modes apart */
        return -EACCES;
    if (fd >= 0 && !is_clock(event)) {
        const char *cause;
        explain(plan, slot, how, -EACCES, &cause);
        slot->reason = join(plan, slot->reason, join(plan, "user mode only", cause));
        slot->is_user_only = true;
    }
    if (fd >= 0 || fd == -EACCES)
        slot->attr = user_mode;
    return fd;
}

static void check_modes(struct plan *plan, struct slot *slot)
{
    const struct event *event = &plan->events->events.items[slot->event];
    if (slot->attr.exclude_kernel && happens_only_in_kernel(event, slot)) {
        slot->status = TLY_NOT_COUNTED;
        slot->reason = "it happens only in kernel mode; name it without :u";
    } else if (is_clock(event) && (slot->attr.exclude_kernel || slot->attr.exclude_user)) {
        slot->status = TLY_NOT_COUNTED;
        slot->reason = "the kernel's clocks cannot tell the modes apart; name the clock without a "
                       "modifier, or use user_time or system_time";
    }
}

int plan_open_slot(struct plan *plan, struct slot *slot, const struct opening *how,
                   tly_status *status, const char **reason)
{
    if (!slot->has_opened && plan->events->events.items[slot->event].names_modes)
        check_modes(plan, slot);
    int fd = -ENOENT;
    if (slot->status == TLY_COUNTED)
        fd = slot->has_opened ? open_attribute(plan, slot->attr, how) : open_first(plan, slot, how);
    *status = slot->status;
    *reason = slot->reason;
    slot->has_opened |= fd >= 0;
    if (fd >= 0 || fd == -ESRCH || slot->status != TLY_COUNTED)
        return fd;

    /* Finding the cause takes a dozen system calls, and it is the same for all of a missing PMU. */
    const struct slot *previous = slot->group > 0 ? &plan->slots.items[slot->group - 1] : NULL;
    if (fd == -ENOENT && previous && previous->is_missing &&
        previous->attr.type == slot->attr.type) {
        *status = previous->status;
        *reason = previous->reason;
    } else {
        *status = explain(plan, slot, how, fd, reason);
    }
    if (!slot->has_opened && *status != TLY_NOT_COUNTED) {
        slot->is_missing = fd == -ENOENT;
        slot->status = *status;
        slot->reason = *reason;
    }
    return fd;
}
