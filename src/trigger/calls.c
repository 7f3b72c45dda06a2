/* calls:FUNCTION. Each thread has its own counter at each address, and none is inherited: an
 * inherited breakpoint would go on counting whatever an exec puts at that address. */
#include "trigger/tracker.h"

#include "os/arch/call_state.h"
#include "os/file/descriptor.h"
#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

static int open_counter(const struct tracker *tracker, struct tracked_thread *thread,
                        const struct resolved_location *resolved, struct perf_event_attr *attr)
{
    if (!ARRAY_RESERVE(&thread->counters, thread->counters.count + 1))
        return -ENOMEM;
    const struct call_sampler *sampler = &tracker->call_sampler;
    size_t event = tracker->locations.items[resolved->location].event;
    attr->disabled = true;
    int fd = sampler->open ? sampler->open(sampler->context, &tracker->events->events.items[event],
                                           thread->tid, attr)
                           : kernel_perf_open(attr, thread->tid, -1, -1, 0);
    TRY(fd);
    if (thread->is_open)
        kernel_perf_ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    thread->counters.items[thread->counters.count++] = (struct call_counter){
        resolved->location, resolved->address, fd, attr->type != PERF_TYPE_BREAKPOINT};
    return 0;
}

int calls_open_breakpoint(const struct tracker *tracker, struct tracked_thread *thread,
                          const struct resolved_location *resolved)
{
    struct perf_event_attr attr = breakpoint_attr(breakpoint_on_code(resolved->address));
    return open_counter(tracker, thread, resolved, &attr);
}

int calls_open_uprobe(const struct tracker *tracker, struct tracked_thread *thread,
                      const struct resolved_location *resolved)
{
    const struct module *module = space_module_at(&thread->process->space, resolved->address);
    uint64_t offset;
    if (!module ||
        !object_address_to_offset(module->file->object, resolved->address - module->bias, &offset))
        return -ENOENT;
    int64_t type;
    TRY(sysfs_read_number(&type, PMU_FOLDER "/uprobe/type"));
    /* The target can make its paths lead elsewhere, but not this one. */
    struct long_text file = memory_mapped_file(thread->tid, module->start, module->end);
    struct perf_event_attr attr = {.type = type,
                                   .size = sizeof attr,
                                   .uprobe_path = (uintptr_t)file.text,
                                   .probe_offset = offset};
    return open_counter(tracker, thread, resolved, &attr);
}

static uint64_t read_counter(const struct tracker *tracker, const struct call_counter *counter)
{
    uint64_t calls = 0;
    if (kernel_perf_read(counter->fd, &calls, sizeof calls) == -EBADF)
        location_refuse(&tracker->locations.items[counter->location], TLY_NOT_COUNTED,
                        &(tly_error){.message = DESCRIPTOR_CLOSED_REASON});
    return calls;
}

void calls_close(const struct tracker *tracker, struct tracked_thread *thread,
                 struct call_counter *counter)
{
    thread->calls[counter->location] += read_counter(tracker, counter);
    if (tracker->call_sampler.close)
        tracker->call_sampler.close(tracker->call_sampler.context, counter->fd);
    else
        kernel_perf_close(counter->fd);
    *counter = thread->counters.items[--thread->counters.count];
}

void calls_switch(const struct tracked_thread *thread)
{
    ARRAY_EACH (counter, &thread->counters)
        kernel_perf_ioctl(counter->fd,
                          thread->is_open ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static bool is_at(const struct call_counter *counter, uint64_t address)
{
    return counter->address == address && !counter->is_uprobe;
}

void calls_add_at(struct tracked_thread *thread, uint64_t address, int change)
{
    ARRAY_EACH (counter, &thread->counters)
        if (is_at(counter, address))
            thread->calls[counter->location] += change;
}

void calls_note_signal(struct tracked_thread *thread, int signal)
{
    struct call_state state;
    if (!thread->is_open || !thread->counters.count || !call_state_read(thread->tid, &state))
        return;
    bool is_at_call = false;
    ARRAY_EACH (counter, &thread->counters)
        is_at_call |= is_at(counter, state.program_counter);
    const struct module *module = space_module_at(&thread->process->space, state.program_counter);
    if (is_at_call && task_signals_read(thread->tid).handled & SIGNAL_BIT(signal) &&
        call_state_repeat_hit(thread->tid, module && module->file->is_go))
        calls_add_at(thread, state.program_counter, -1);
}

static struct split split_of(struct tracker *tracker, struct tracked_thread *thread)
{
    if (!split_is_by_task(tracker->split))
        return SPLIT_OF(SPLIT_NONE);
    task_read_name(thread->tid, thread->name);
    return split_of_task(tracker->split, thread->process->pid, thread->tid,
                         intern_string(&tracker->names, thread->name));
}

static struct subtotal subtotal_of(const struct location *location, struct split split,
                                   uint64_t calls)
{
    return (struct subtotal){location->event, split, {calls}, TLY_COUNTED, TLY_SOURCE_SOFTWARE};
}

bool calls_subtotal_thread(struct tracker *tracker, struct tracked_thread *thread, bool has_ended,
                           subtotal_list *subtotals)
{
    struct split split = split_of(tracker, thread);
    for (size_t i = 0; i < tracker->locations.count; i++) {
        const struct location *location = &tracker->locations.items[i];
        struct subtotal subtotal = subtotal_of(location, split, thread->calls[i]);
        subtotal.has_ended = has_ended;
        ARRAY_EACH (counter, &thread->counters)
            subtotal.reading.raw += counter->location == i ? read_counter(tracker, counter) : 0;
        tracker->has_stops |= subtotal.reading.raw > 0;
        if (location->role == LOCATION_CALLS && !subtotals_merge(subtotals, &subtotal))
            return false;
    }
    return true;
}

void calls_mark_missed(struct tracker *tracker, subtotal_list *subtotals)
{
    ARRAY_EACH (location, &tracker->locations) {
        tly_status status = location->role == LOCATION_CALLS
                                ? location_status(location, tracker->files.unreadable)
                                : TLY_COUNTED;
        ARRAY_EACH (subtotal, subtotals)
            if (status != TLY_COUNTED && subtotal->event == location->event)
                subtotal_add_status(subtotal, status, location->reason);
    }
}

struct calls_meter {
    struct meter meter;
    struct tracker *tracker;
};

static int read_calls(struct meter *meter, bool is_last, subtotal_list *subtotals, tly_error *error)
{
    (void)is_last;
    struct tracker *tracker = ((struct calls_meter *)meter)->tracker;
    HOLD_LOCK(&tracker->lock);
    size_t first = subtotals->count;
    bool has_memory = true;
    ARRAY_EACH (subtotal, &tracker->ended)
        has_memory &= ARRAY_PUSH(subtotals, *subtotal);
    MAP_EACH (entry, &tracker->threads)
        has_memory &= calls_subtotal_thread(tracker, THREAD_OF(entry), false, subtotals);
    /* A function whose calls were missed has only a total, to carry the reason. */
    ARRAY_EACH (location, &tracker->locations) {
        if (location->role != LOCATION_CALLS ||
            location_status(location, tracker->files.unreadable) == TLY_COUNTED)
            continue;
        has_memory &= ARRAY_PUSH(subtotals, subtotal_of(location, SPLIT_OF(SPLIT_NONE), 0));
        for (size_t i = first; i < subtotals->count; i++)
            if (subtotals->items[i].event == location->event)
                subtotals->items[i] = subtotal_of(location, SPLIT_OF(SPLIT_NONE), 0);
    }
    return has_memory ? 0 : FAIL_MEMORY(error);
}

int calls_meter_open(struct counting *counting, struct tracker *tracker, tly_error *error)
{
    static const struct meter_ops ops = {sizeof(struct calls_meter), .read = read_calls};
    struct calls_meter *meter = counting_add_meter(counting, &ops);
    if (!meter)
        return FAIL_MEMORY(error);
    meter->tracker = tracker;
    return 0;
}
