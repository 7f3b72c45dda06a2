#include "count/perf/descendants.h"

#include "base/engine_call.h"
#include "base/scope.h"
#include "base/text.h"
#include "event/attribute.h"
#include "os/clock.h"
#include "os/file/descriptor.h"

#include <signal.h>

enum {
    RING_BYTES = 32 << 10, /* the records of about 50 programs */
    WAKE_BYTES = RING_BYTES / 4,
    FULL_BYTES = 512, /* with less room than this, a record may have been lost */
    LARGEST_RECORD = PATH_MAX + 128
};

/* An inherited event can have a ring only if it is bound to a CPU. */
static bool add_ring(struct descendants *descendants, pid_t tid, int cpu)
{
    struct perf_event_attr attr = attribute_of_dummy();
    attr.disabled = attr.enable_on_exec = descendants->jobs.command != 0;
    attr.mmap = attr.comm = attr.task = descendants->has_records;
    attr.inherit = attr.watermark = attr.sample_id_all = attr.use_clockid = true;
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.wakeup_watermark = WAKE_BYTES;
    attr.clockid = CLOCK_MONOTONIC;
    int fd = kernel_perf_open(&attr, tid, cpu, -1, 0);
    if (fd < 0)
        return false;
    size_t place = descendants->count++;
    descendants->fds[place] = fd;
    return !ring_map(&descendants->rings[place], fd, MAX(RING_BYTES / getpagesize(), 1));
}

static void close_rings(struct descendants *descendants)
{
    while (descendants->count) {
        ring_unmap(&descendants->rings[--descendants->count]);
        kernel_perf_close(descendants->fds[descendants->count]);
    }
    descendants->has_records = false;
}

/* A program that counts itself never waits, so nothing would drain its rings. */
static bool is_own_thread(pid_t tid)
{
    return !tgkill(getpid(), tid, 0);
}

void descendants_open(struct descendants *descendants, const struct target *target,
                      bool wants_events)
{
    descendants->jobs.command = target->spec->kind == TARGET_COMMAND ? target->launch.pid : 0;
    descendants->jobs.since_ns = clock_read_ns(CLOCK_BOOTTIME);
    descendants->reader = getpid();
    for (char *const *set = target->spec->launch.set_variables; set && *set; set++)
        if (text_starts_with(*set, REGIONS_VARIABLE "=") &&
            strcmp(*set, REGIONS_VARIABLE "=" REGIONS_ASK_ENGINE) != 0)
            descendants->jobs.variable = *set;
    struct cpus cpus;
    if (!wants_events || !target->ids.count || cpus_present(&cpus, NULL) < 0)
        return;
    size_t tracked =
        MIN(target->ids.count, DESCENDANTS_MOST_RINGS / (size_t)MAX(cpus_count(&cpus), 1));
    descendants->has_records = tracked;
    /* One ring with no records is enough to tell when a command's last task has gone. */
    bool is_open = tracked || !descendants->jobs.command ||
                   add_ring(descendants, descendants->jobs.command, 0);
    for (size_t i = 0; i < tracked && !is_own_thread(target->ids.items[i]); i++)
        CPUS_EACH (cpu, &cpus)
            is_open = is_open && add_ring(descendants, target->ids.items[i], cpu);
    if (!is_open || !descendants->count)
        close_rings(descendants);
}

size_t descendants_waits(const struct descendants *descendants, struct pollfd *waits)
{
    size_t count = descendants->has_records ? descendants->count : 0;
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){
            descendants->has_hung_up[i] ? -1 : descriptor_checked(descendants->fds[i]), POLLIN, 0};
    return count;
}

/* False if any are missing. */
static bool collect_steps(struct descendants *descendants)
{
    bool is_whole = true;
    for (size_t i = 0; i < descendants->count; i++) {
        struct ring *ring = &descendants->rings[i];
        uint64_t scratch[LARGEST_RECORD / sizeof(uint64_t)];
        if (!ring_begin(ring))
            continue;
        for (const struct perf_event_header *record;
             (record = ring_next(ring, scratch, sizeof scratch));) {
            struct timed_step timed = {.step = task_step_of(record)};
            memcpy(&timed.time, (const char *)record + record->size - sizeof timed.time,
                   sizeof timed.time);
            descendants->has_forked |= timed.step.kind == STEP_FORK;
            is_whole &= record->type != PERF_RECORD_LOST && ARRAY_PUSH(&descendants->steps, timed);
        }
        is_whole &= ring_room(ring) >= FULL_BYTES && !ring->corruptions;
        ring_release(ring);
    }
    return is_whole;
}

/* With a coarse clock, a task's steps can share a time. Their kinds then give the order. */
static int by_time(const void *first, const void *second)
{
    const struct timed_step *a = first, *b = second;
    return ORDER_OF(a->time, b->time) ?: ORDER_OF(a->step.kind, b->step.kind);
}

static bool take_step(struct descendants *descendants, const struct task_step *step)
{
    bool is_child = step->pid == step->tid && step->pid != descendants->jobs.command;
    if (step->kind == STEP_FORK && is_child && !map_put(&descendants->processes, step->pid, 1))
        return false;
    if (step->kind == STEP_EXIT && is_child) {
        descendants->has_orphans |= descendants->jobs.command && !descendants->has_lost_records &&
                                    step->parent != descendants->jobs.command &&
                                    !map_find(&descendants->processes, step->parent);
        map_remove(&descendants->processes, step->pid);
    }
    return dropped_take(&descendants->dropped, step);
}

/* A task moves between CPUs, so one pass over the rings may find a step and miss the one before it.
 * A second pass finds all that led up to the steps of the first. */
static void take_records(struct descendants *descendants)
{
    bool is_whole = collect_steps(descendants);
    uint64_t latest = 0;
    ARRAY_EACH (timed, &descendants->steps)
        latest = MAX(latest, timed->time);
    is_whole &= collect_steps(descendants);
    struct timed_step *steps = descendants->steps.items;
    size_t count = EXCHANGE(descendants->steps.count, 0);
    if (count)
        qsort(steps, count, sizeof *steps, by_time);
    for (size_t i = 0; i < count && is_whole; i++) {
        if (steps[i].time <= latest)
            is_whole = take_step(descendants, &steps[i].step);
        else
            steps[descendants->steps.count++] = steps[i];
    }
    descendants->has_lost_records |= !is_whole;
    if (!is_whole) /* the mapping that would clear an exec may be among the lost records */
        descendants->dropped.execs.count = 0;
}

void descendants_drain(struct descendants *descendants, const struct pollfd *waits,
                       struct target *target)
{
    /* A child of fork has no rings. */
    if (!descendants->has_records || descendants->reader != getpid())
        return;
    for (size_t i = 0; waits && i < descendants->count; i++)
        descendants->has_hung_up[i] |= waits[i].revents & POLLHUP;
    take_records(descendants);
    target->has_orphans |= descendants->has_orphans;
    target->are_drops_known = descendants->jobs.command && !descendants->has_lost_records;
    memcpy(target->dropped_program, descendants->dropped.program, sizeof target->dropped_program);
}

bool descendants_are_running(struct descendants *descendants)
{
    if (descendants->has_records && !descendants->has_lost_records && !descendants->has_forked &&
        !descendants->dropped.program[0])
        return false;
    /* An event with a ring hangs up once it and all its inherited copies have gone. */
    struct pollfd event = {descendants->count ? descriptor_checked(descendants->fds[0]) : -1};
    if (event.fd < 0)
        return task_is_any_job(descendants->jobs);
    if (poll(&event, 1, 0) == 0)
        return true;
    take_records(descendants);
    /* Nothing tells of the children of a task that lost its events. */
    return dropped_is_any_running(&descendants->dropped) ||
           (descendants->dropped.program[0] && task_is_any_job(descendants->jobs));
}

void descendants_close(struct descendants *descendants)
{
    close_rings(descendants);
    array_free(&descendants->steps);
    map_free(&descendants->processes);
    dropped_free(&descendants->dropped);
}
