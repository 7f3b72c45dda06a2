/* Opens one counter, falling back to less than was asked where the kernel requires it. */
#include "base/engine_call.h"
#include "count/perf/plan.h"
#include "event/attribute.h"
#include "event/negotiation.h"

static int open_attribute(const struct perf_event_attr *wanted, const void *opening)
{
    const struct opening *how = opening;
    struct perf_event_attr attr = *wanted;
    const struct attach_point *where = how->where;
    bool leads = how->leader_fd < 0;
    attr.read_format = how->read_format;
    attr.inherit = how->inherits;
    /* Members follow their leader. Toggling them too stalls some until the next switch. */
    attr.disabled = leads && how->is_disabled;
    attr.enable_on_exec = leads && how->starts_at_exec;
    attr.pinned &= leads;
    attr.exclusive &= leads;
    return kernel_perf_open(&attr, where->tid, where->cpu, how->leader_fd, where->flags);
}

int plan_open_clock(const struct opening *how)
{
    struct perf_event_attr dummy = attribute_of_dummy();
    return open_attribute(&dummy, how);
}

static tly_status explain(struct plan *plan, const struct perf_event_attr *attr,
                          const struct opening *how, int code, const char **reason)
{
    tly_error why = {0};
    pid_t tid = how->where->flags & PERF_FLAG_PID_CGROUP ? -1 : how->where->tid;
    tly_status status =
        event_explain_refusal_with(&plan->refusals, attr, tid, how->where->cpu, code, &why);
    *reason = intern_string(&plan->reasons, why.message) ?: "out of memory";
    if (why.hint[0])
        plan_add_note(plan, reason, why.hint);
    return status;
}

static tly_source source_of(int fd)
{
    int source = kernel_perf_ioctl(fd, ENGINE_IOCTL_SOURCE, 0);
    return source == ENGINE_SOURCE_EXACT       ? TLY_SOURCE_EXACT
           : source == ENGINE_SOURCE_SIMULATED ? TLY_SOURCE_SIMULATED
                                               : TLY_SOURCE_HARDWARE;
}

static int open_first(struct plan *plan, struct counter_spec *spec, const struct opening *how)
{
    const struct event *event = &plan->events->events.items[spec->event];
    const struct perf_event_attr asked = spec->attr;
    int fd = negotiate(&spec->attr, fallbacks_of(event, spec->part), open_attribute, how);
    /* The clocks count kernel mode whatever they are told. */
    if (fd >= 0 && spec->attr.exclude_kernel != asked.exclude_kernel &&
        !attribute_is_clock(&asked)) {
        const char *cause;
        explain(plan, &asked, how, -EACCES, &cause);
        plan_add_note(plan, &spec->reason, USER_ONLY_REASON);
        plan_add_note(plan, &spec->reason, cause);
        spec->is_user_only = true;
    }
    if (fd >= 0 && spec->part->is_core)
        spec->source = source_of(fd);
    return fd;
}

static void check_modes(struct counter_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    /* Some tracepoints, such as those of system calls, do fire on behalf of user mode. */
    if (attr->exclude_kernel && attribute_needs_kernel(attr) &&
        attr->type != PERF_TYPE_TRACEPOINT) {
        spec->status = TLY_NOT_COUNTED;
        spec->reason = "it happens only in kernel mode; name it without :u";
    } else if (attribute_is_clock(attr) && (attr->exclude_kernel || attr->exclude_user)) {
        spec->status = TLY_NOT_COUNTED;
        spec->reason = "the kernel's clocks cannot tell the modes apart; name the clock without a "
                       "modifier, or use user_time or system_time";
    }
}

/* Another core type may have what this one lacks. */
static void name_core_type(struct plan *plan, const struct counter_spec *spec, const char **reason)
{
    const struct event *event = &plan->events->events.items[spec->event];
    if (spec->part->is_core && event->parts.count > 1)
        *reason = intern_format(&plan->reasons,
                                "on %s, %s; a name such as PMU/EVENT/ counts one core type alone",
                                spec->part->pmu, *reason)
                      ?: *reason;
}

int plan_open_spec(struct plan *plan, struct counter_spec *spec, const struct opening *how,
                   tly_status *status, const char **reason)
{
    if (!spec->has_opened && plan->events->events.items[spec->event].names_modes)
        check_modes(spec);
    int fd = -ENOENT;
    if (spec->status == TLY_COUNTED)
        fd = spec->has_opened ? open_attribute(&spec->attr, how) : open_first(plan, spec, how);
    *status = spec->status;
    *reason = spec->reason;
    spec->has_opened |= fd >= 0;
    if (fd >= 0 || fd == -ESRCH || spec->status != TLY_COUNTED)
        return fd;

    *status = explain(plan, &spec->attr, how, fd, reason);
    if (*status == TLY_UNSUPPORTED)
        name_core_type(plan, spec, reason);
    if (!spec->has_opened && *status != TLY_NOT_COUNTED) {
        spec->status = *status;
        spec->reason = *reason;
    }
    return fd;
}
