#include "translator/instruments/pmu/events.h"

#include "translator/instruments/pmu/control.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/instruments/pmu/socket.h"

#include <sys/mman.h>
#include <time.h>

enum {
    QUICK_TRIES = 100,
    PAUSE_NS = 100000,
    FIRST_SWEEP = 256,
};

/* Far above the kernel's, which count up from 1. */
#define FIRST_ID (1ULL << 40)

void pmu_pause(void)
{
    SYSTEM(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS});
}

/* The lock is odd while it is held, and grows with each use. Its holder never waits, so one that
 * keeps it for over a second has been killed or stopped, and loses it. */
uint32_t pmu_lock_take(void)
{
    for (uint32_t tries = 0, former = 0;; tries++) {
        uint32_t seen = arena->pmu.lock, taken = (seen + 1) | 1;
        tries = seen == EXCHANGE(former, seen) ? tries : 0;
        if ((seen % 2 == 0 || tries > QUICK_TRIES + MOST_PAUSES) &&
            atomic_compare_exchange_strong(&arena->pmu.lock, &seen, taken))
            return taken;
        if (tries > QUICK_TRIES)
            pmu_pause();
        else
            SYSTEM(sched_yield, 0);
    }
}

void pmu_lock_release(const uint32_t *taken)
{
    if (atomic_load_explicit(&arena->pmu.lock, memory_order_relaxed) == *taken)
        atomic_store_explicit(&arena->pmu.lock, *taken + 1, memory_order_release);
}

bool event_is_own(uint64_t serial)
{
    HOLD_PMU_LOCK;
    const struct event *event = event_with_serial(serial);
    return event && !event->is_kernels;
}

static void mark_free(uint32_t first, size_t size)
{
    for (size_t i = 0; i * SLAB_SIZE < size; i++)
        arena->is_slab_taken[first + i] = false;
}

uint32_t pmu_take_slabs(size_t size)
{
    uint32_t first = FIRST_FREE_SLAB, end = first;
    for (; end < arena->slab_count && (size_t)(end - first) * SLAB_SIZE < size; end++) {
        if (atomic_exchange(&arena->is_slab_taken[end], true)) {
            mark_free(first, (size_t)(end - first) * SLAB_SIZE);
            first = end + 1;
        }
    }
    size_t taken = (size_t)(end - first) * SLAB_SIZE;
    if (taken < size) {
        mark_free(first, taken);
        return 0;
    }
    SYSTEM(madvise, arena_slab(arena, first), taken, MADV_REMOVE);
    return first;
}

void pmu_release_slabs(uint32_t first, size_t size)
{
    SYSTEM(madvise, arena_slab(arena, first), size, MADV_REMOVE);
    mark_free(first, size);
}

static uint32_t free_number(void)
{
    struct pmu_slab *slab = pmu_slab();
    while (slab->taken_events < slab->last_event && event_at(slab->taken_events + 1)->serial)
        slab->taken_events++;
    return slab->taken_events + 1;
}

struct event *event_create(const struct perf_event_attr *attr)
{
    if (!arena->pmu.slab)
        arena->pmu.slab = pmu_take_slabs(sizeof(struct pmu_slab));
    if (!arena->pmu.slab)
        return NULL;
    struct pmu_slab *slab = pmu_slab();
    uint32_t number = free_number();
    /* A sweep makes system calls for each event, so there is one each time that they double. */
    if (number > slab->last_event && number >= FIRST_SWEEP && !(number & (number - 1))) {
        events_sweep();
        number = free_number();
    }
    if (number == MAX_EVENTS)
        return NULL;
    slab->last_event = MAX(slab->last_event, number);
    slab->opened++;
    const struct arena_task *task = thread_current()->task;
    *event_at(number) = (struct event){slab->opened * MAX_EVENTS + number,
                                       FIRST_ID + slab->opened,
                                       *attr,
                                       .opener = process_of(task),
                                       .opening_thread = task->tid,
                                       .leader = number,
                                       .epoll_fd = -1};
    return event_at(number);
}

void event_join(struct event *event, struct event *leader)
{
    struct event *last = leader;
    while (last->next_member)
        last = event_at(last->next_member);
    last->next_member = event_number(event);
    event->leader = event_number(leader);
}

/* Without their leader, the members become groups of one. */
static void leave_group(struct event *event)
{
    uint32_t number = event_number(event), next = event->next_member;
    if (event->leader != number) {
        MEMBERS_EACH (member, event)
            if (member->next_member == number)
                member->next_member = next;
        return;
    }
    for (struct event *member; (member = event_at(next));) {
        member->leader = next;
        next = EXCHANGE(member->next_member, 0);
        counters_update_group(member);
        if (member->is_kernels && !event->is_kernels)
            control_apply_in_kernel(member);
    }
}

void event_release(struct event *event)
{
    if (!event->is_closed || event->ring.slab)
        return;
    while (event->first_counter)
        counter_end(counter_at(event->first_counter));
    leave_group(event);
    event->serial = 0;
    pmu_slab()->taken_events = MIN(pmu_slab()->taken_events, event_number(event) - 1);
}

static bool has_ended(uint64_t process)
{
    return process && process >> 32 == thread_current()->task->pid_namespace &&
           SYSTEM(kill, (pid_t)process, 0) == -ESRCH;
}

static void sweep(struct event *event)
{
    if (event->ring.slab && has_ended(event->ring.mapper))
        ring_free(event);
    event->is_closed |= event->is_kernels ? has_ended(event->opener) : socket_is_closed(event);
    event_release(event);
}

void events_sweep(void)
{
    EVENTS_EACH (event)
        sweep(event);
}

void events_sweep_after(pid_t reaped)
{
    EVENTS_EACH (event)
        if (event->is_abandoned || (pid_t)event->opener == reaped ||
            (event->ring.slab && (pid_t)event->ring.mapper == reaped))
            sweep(event);
}
