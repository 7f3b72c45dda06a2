/* calls:FUNCTION. Each thread has its own counter at each address, and none is inherited: an
 * inherited breakpoint would go on counting whatever an exec puts at that address. */
#include "trigger/tracker.h"

#include "os/arch/call_state.h"
#include "os/proc/sysfs.h"
#include "os/proc/task_signals.h"

static int open_counter(const struct tracker *tracker, struct tracked_thread *thread,
                        const struct place *place, struct perf_event_attr *attr)
{
    if (!ARRAY_RESERVE(&thread->counters, thread->counters.count + 1))
        return -ENOMEM;
    const struct call_sampler *sampler = &tracker->call_sampler;
    size_t event = tracker->watches.items[place->watch].event;
    attr->disabled = true;
    int fd = sampler->open ? sampler->open(sampler->context, &tracker->events->events.items[event],
                                           thread->tid, attr)
                           : kernel_perf_open(attr, thread->tid, -1, -1, 0);
    TRY(fd);
    if (thread->is_open)
        kernel_perf_ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    thread->counters.items[thread->counters.count++] =
        (struct call_counter){place->watch, place->address, fd, attr->type != PERF_TYPE_BREAKPOINT};
    return 0;
}

int calls_open_breakpoint(const struct tracker *tracker, struct tracked_thread *thread,
                          const struct place *place)
{
    struct perf_event_attr attr = breakpoint_attr(breakpoint_on_code(place->address));
    return open_counter(tracker, thread, place, &attr);
}

int calls_open_uprobe(const struct tracker *tracker, struct tracked_thread *thread,
                      const struct place *place)
{
    const struct module *module = space_module_at(&thread->process->space, place->address);
    uint64_t offset;
    if (!module ||
        !object_address_to_offset(module->file->object, place->address - module->bias, &offset))
        return -ENOENT;
    int64_t type;
    TRY(sysfs_read_number(&type, PMU_FOLDER "/uprobe/type"));
    /* The target can make its paths lead elsewhere, but not this one. */
    struct mapped_file file = memory_mapped_file(thread->tid, module->start, module->end);
    struct perf_event_attr attr = {.type = type,
                                   .size = sizeof attr,
                                   .uprobe_path = (uintptr_t)file.path,
                                   .probe_offset = offset};
    return open_counter(tracker, thread, place, &attr);
}

static uint64_t read_counter(const struct call_counter *counter)
{
    uint64_t calls = 0;
    kernel_perf_read(counter->fd, &calls, sizeof calls);
    return calls;
}

void calls_close(const struct tracker *tracker, struct tracked_thread *thread,
                 struct call_counter *counter)
{
    thread->calls[counter->watch] += read_counter(counter);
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
            thread->calls[counter->watch] += change;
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

/* With no split, all threads share a tally, so that memory does not grow with their number. */
static bool add_tally(tally_list *tallies, struct tally tally)
{
    for (size_t i = 0; tally.split.kind == SPLIT_NONE && i < tallies->count; i++) {
        if (tallies->items[i].event == tally.event) {
            tallies->items[i].reading.raw += tally.reading.raw;
            return true;
        }
    }
    return ARRAY_PUSH(tallies, tally);
}

static struct tally tally_of(const struct watch *watch, struct split split, uint64_t calls)
{
    return (struct tally){watch->event, split, {calls}, TLY_COUNTED, TLY_SOURCE_SOFTWARE};
}

bool calls_tally_thread(struct tracker *tracker, struct tracked_thread *thread, bool has_ended,
                        tally_list *tallies)
{
    struct split split = split_of(tracker, thread);
    for (size_t i = 0; i < tracker->watches.count; i++) {
        const struct watch *watch = &tracker->watches.items[i];
        struct tally tally = tally_of(watch, split, thread->calls[i]);
        tally.has_ended = has_ended;
        ARRAY_EACH (counter, &thread->counters)
            tally.reading.raw += counter->watch == i ? read_counter(counter) : 0;
        tracker->has_stops |= tally.reading.raw > 0;
        if (watch->role == WATCH_CALLS && !add_tally(tallies, tally))
            return false;
    }
    return true;
}

static bool tally_all(struct tracker *tracker, tally_list *all)
{
    ARRAY_EACH (tally, &tracker->ended)
        if (!ARRAY_PUSH(all, *tally))
            return false;
    MAP_EACH (entry, &tracker->threads)
        if (!calls_tally_thread(tracker, THREAD_OF(entry), false, all))
            return false;
    return true;
}

static bool report_watch(struct tracker *tracker, struct watch *watch, const tally_list *all,
                         tally_list *tallies)
{
    struct tally refused = tally_of(watch, SPLIT_OF(SPLIT_NONE), 0);
    refused.status = watch_status(watch, tracker->files.unreadable);
    refused.reason = watch->reason;
    if (refused.status != TLY_COUNTED) {
        /* The exact engine has its own tallies for it. */
        ARRAY_EACH (tally, tallies)
            if (tally->event == watch->event)
                tally_add_status(tally, refused.status, refused.reason);
        return ARRAY_PUSH(tallies, refused);
    }
    ARRAY_EACH (tally, all)
        if (tally->event == watch->event && !ARRAY_PUSH(tallies, *tally))
            return false;
    return true;
}

int calls_read(struct tracker *tracker, tally_list *tallies, tly_error *error)
{
    AUTO(array_free) tally_list all = {0};
    if (!tally_all(tracker, &all))
        return FAIL_MEMORY(error);
    ARRAY_EACH (watch, &tracker->watches)
        if (watch->role == WATCH_CALLS && !report_watch(tracker, watch, &all, tallies))
            return FAIL_MEMORY(error);
    return 0;
}
