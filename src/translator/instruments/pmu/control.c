/* The ioctls and fcntls on an event. */
#include "translator/instruments/pmu/control.h"

#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/attribute.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/reading.h"
#include "translator/instruments/pmu/relay.h"
#include "translator/instruments/pmu/ring.h"

#include <sys/ioctl.h>

static bool is_enabled(const struct event *event)
{
    const struct counter *counter = counter_at(event->root_counter ?: event->first_counter);
    return counter && counter->is_enabled;
}

void control_apply_in_kernel(const struct event *member)
{
    const struct event *leader = event_at(member->leader);
    bool is_on = is_enabled(member) && (leader->is_kernels || is_enabled(leader));
    SYSTEM(ioctl, descriptor_of(member), is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

void control_apply(const struct event *event)
{
    counters_update_group(event);
    if (!group_has_own_event(event))
        return;
    MEMBERS_EACH (member, event)
        if (member->is_kernels)
            control_apply_in_kernel(member);
}

static void reset(struct event *event)
{
    if (event->is_kernels && group_has_own_event(event))
        SYSTEM(ioctl, descriptor_of(event), PERF_EVENT_IOC_RESET);
    event->ended.of[QUANTITY_COUNT] = 0;
    EVENT_COUNTERS_EACH (counter, event)
        counter_reset(counter);
    ring_update_page(event);
}

static void switch_events(struct event *event, bool is_on, bool is_for_group)
{
    MEMBERS_EACH (member, event)
        if (is_for_group || member == event)
            EVENT_COUNTERS_EACH (counter, member)
                counter->is_enabled = is_on;
    control_apply(event);
}

void pmu_switch_opened(const struct thread *thread, bool is_on)
{
    HOLD_PMU_LOCK;
    EVENTS_EACH (event)
        if (event->opener == process_of(thread->task) && event->opening_thread == thread->task->tid)
            switch_events(event, is_on, false);
}

static int refresh(struct event *event, int overflows)
{
    if (event->attr.inherit || !event->attr.sample_period)
        return -EINVAL;
    event->overflows_left += overflows;
    switch_events(event, true, false);
    return 0;
}

static int set_period(struct event *event, const void *given)
{
    uint64_t period;
    TRY(copy_checked(&period, given, sizeof period));
    if (!event->attr.sample_period || !period)
        return -EINVAL;
    TRY(attribute_check_rate(&event->attr, period));
    event->attr.sample_period = period;
    EVENT_COUNTERS_EACH (counter, event)
        counter_set_period(counter, event->attr.freq ? counter->period : period);
    return 0;
}

static long control_own(struct event *event, const long arguments[6], struct event *output)
{
    void *pointer = (void *)arguments[2];
    switch ((uint32_t)arguments[1]) {
    case PERF_EVENT_IOC_REFRESH:
        return refresh(event, arguments[2]);
    case PERF_EVENT_IOC_PERIOD:
        return set_period(event, pointer);
    case PERF_EVENT_IOC_ID:
        return copy_checked(pointer, &event->id, sizeof event->id);
    case PERF_EVENT_IOC_SET_OUTPUT:
        return output || (int)arguments[2] == -1 ? relay_redirect(event, output) : -EBADF;
    case PERF_EVENT_IOC_PAUSE_OUTPUT:
        return ring_pause(event, arguments[2]);
    case PERF_EVENT_IOC_SET_FILTER:
    case PERF_EVENT_IOC_SET_BPF:
    case PERF_EVENT_IOC_QUERY_BPF:
        return -EINVAL;
    case PERF_EVENT_IOC_MODIFY_ATTRIBUTES:
        return -EOPNOTSUPP;
    case ENGINE_IOCTL_SOURCE:
        return event_source(event);
    case FIOASYNC:
        event->route.fd = arguments[0];
        int is_on;
        TRY(copy_checked(&is_on, pointer, sizeof is_on));
        event->route.is_on = is_on;
        return 0;
    case FIONBIO:
    case FIOCLEX:
    case FIONCLEX:
        return CALL_IS_KERNELS;
    default:
        return -ENOTTY;
    }
}

/* The state of the kernel's events is followed too, since ours may join their groups later. */
long pmu_ioctl(struct thread *thread, uint64_t serial, const long arguments[6])
{
    uint32_t request = arguments[1];
    bool is_for_group = arguments[2] & PERF_IOC_FLAG_GROUP;
    uint64_t other =
        request == PERF_EVENT_IOC_SET_OUTPUT ? descriptor_serial(thread, arguments[2]) : 0;
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial), *output = event_with_serial(other);
    if (!event)
        return CALL_IS_KERNELS;
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
        switch_events(event, request == PERF_EVENT_IOC_ENABLE, is_for_group);
    } else if (request == PERF_EVENT_IOC_RESET) {
        MEMBERS_EACH (member, event)
            if (is_for_group || member == event)
                reset(member);
    } else if (event->is_kernels) {
        if (request == PERF_EVENT_IOC_REFRESH)
            refresh(event, 0);
        return output && !output->is_kernels ? relay_redirect(event, output) : CALL_IS_KERNELS;
    } else {
        return control_own(event, arguments, output);
    }
    return group_has_own_event(event) ? 0 : CALL_IS_KERNELS;
}

static void note_route(struct signal_route *route, const long arguments[6], pid_t setter)
{
    int command = arguments[1], value = arguments[2];
    if (command == F_SETFL) {
        route->is_on = value & O_ASYNC;
        route->fd = arguments[0];
    } else if (command == F_SETSIG) {
        route->number = value;
    } else if (command == F_SETOWN) {
        route->owner = (struct f_owner_ex){value < 0 ? F_OWNER_PGRP : F_OWNER_PID, abs(value)};
    } else if (command == F_SETOWN_EX) {
        copy_checked(&route->owner, (void *)arguments[2], sizeof route->owner);
        route->setter = setter;
    }
}

/* The socket must send no signals of its own, so the kernel is not told of O_ASYNC. */
long pmu_fcntl(struct thread *thread, uint64_t serial, const long arguments[6])
{
    int command = arguments[1];
    if (!event_is_own(serial))
        return CALL_IS_KERNELS;
    long value = command == F_SETFL ? arguments[2] & ~O_ASYNC : arguments[2];
    long result = dispatch_call(thread, SYS_fcntl, (const long[6]){arguments[0], command, value});
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial);
    if (result < 0 || !event)
        return result;
    note_route(&event->route, arguments, thread->task->pid);
    return command == F_GETFL && event->route.is_on ? result | O_ASYNC : result;
}
