/* The events of a command's programs. They lie in a slab of the arena, since one process may open
 * an event that counts another. Each process maps the arena elsewhere, so they refer to each other
 * by number, and 0 is none. Every function in this folder needs the PMU's lock, unless it takes the
 * calling thread or says otherwise. Never take the image's lock while holding it. */
#pragma once

#include "base/array.h"
#include "translator/core/event_code.h"
#include "translator/core/thread.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>

enum {
    MAX_EVENTS = 1 << 14,
    MAX_COUNTERS = 3 << 16,
    MAX_GROUP_SIZE = 64,
    MAX_RING_BYTES = 1 << 30,
    MOST_PAUSES = 10000, /* which take over a second */
};

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_ENABLED_NS,
    QUANTITY_RUNNING_NS,
    QUANTITIES
};

struct reading {
    uint64_t of[QUANTITIES];
};

struct ring {
    uint32_t slab; /* which starts with the user page. The data follow, into further slabs if need
                      be. 0 while the ring is the kernel's. */
    uint32_t size; /* of the data */
    uint32_t mapping_count;
    uint64_t address; /* of the first, and its protection */
    int protection;
    uint64_t mapper; /* as process_of gives it, or 0 if several processes have mapped it */
    bool overwrites, is_paused;
    uint32_t samples_since_wakeup;
    uint64_t head, head_at_wakeup;
    uint64_t lost; /* since the last record that said so */
};

/* Where fcntl has directed the descriptor's signal. */
struct signal_route {
    bool is_on;
    int fd, number;
    pid_t setter;
    struct f_owner_ex owner;
};

/* What one call of perf_event_open made. */
struct event {
    uint64_t serial; /* never another's, and its number modulo MAX_EVENTS. 0 for a free place. */
    uint64_t id;
    struct perf_event_attr attr;
    struct event_code code;
    /* It is a software event or the like. It is listed because it may share a group with ours. */
    bool is_kernels;
    bool is_closed;    /* so only a mapping keeps it */
    bool is_abandoned; /* by its opener, though a child may still have a descriptor */
    int cpu;
    uint64_t opener; /* as process_of gives it */
    pid_t opening_thread;
    uint64_t inode, network; /* of its socket, and of that socket's namespace */

    uint32_t leader, next_member;
    uint32_t first_counter;
    uint32_t root_counter; /* the one that was not inherited */
    struct reading ended; /* of the counters that are gone. The kernel's has its last count here. */
    bool has_missed_program; /* one of those did; see event_is_void */
    uint64_t lost;

    uint32_t overflows_left; /* until it disables itself, or 0 for no limit */
    struct signal_route route;
    struct ring ring;
    uint32_t output; /* the event whose ring it writes to, if not its own */
    bool has_news;   /* for poll */
    bool is_awake;   /* its socket is readable */
    int epoll_fd;
    uint32_t epoll_events;
    uint64_t epoll_data;
};

/* Measures how far a source has advanced while the stopwatch ran. */
struct stopwatch {
    uint64_t shown, offset;
    bool is_running;
};

/* An event on one task. */
struct counter {
    uint32_t event, task;
    uint32_t next_of_event, next_of_task;
    bool is_enabled, awaits_exec;
    bool defers_needs; /* until that exec, or its leader's */
    struct stopwatch watches[QUANTITIES];
    uint64_t period, overflow_count;
    uint64_t overflow_ns; /* the task's CPU time at the last overflow, for a frequency */
};

struct pmu_slab {
    uint32_t last_event, last_counter, free_counter;
    uint32_t taken_events; /* no event up to this number is free */
    uint64_t opened;
    struct event events[MAX_EVENTS];
    struct counter counters[MAX_COUNTERS];
};

_Static_assert(sizeof(struct pmu_slab) <= SLAB_SIZE, "it fits a slab");

/* Tells a process from those that have its number in other PID namespaces. */
static inline uint64_t process_of(const struct arena_task *task)
{
    return (uint64_t)task->pid_namespace << 32 | (uint32_t)task->pid;
}

/* Whether its numbers mean anything to the calling thread. */
static inline bool task_is_in_reach(const struct arena_task *task)
{
    return task->pid_namespace == thread_current()->task->pid_namespace;
}

static inline struct pmu_slab *pmu_slab(void)
{
    return arena_slab(arena, arena->pmu.slab);
}

static inline struct event *event_at(uint32_t number)
{
    return number ? &pmu_slab()->events[number] : NULL;
}

static inline struct counter *counter_at(uint32_t number)
{
    return number ? &pmu_slab()->counters[number] : NULL;
}

static inline uint32_t event_number(const struct event *event)
{
    return event - pmu_slab()->events;
}

static inline uint32_t counter_number(const struct counter *counter)
{
    return counter - pmu_slab()->counters;
}

/* NULL if it is gone. */
static inline struct event *event_with_serial(uint64_t serial)
{
    struct event *event = event_at(serial % MAX_EVENTS);
    return event && event->serial == serial ? event : NULL;
}

static inline bool event_is_sampling(const struct event *event)
{
    return event->attr.sample_period && !event->is_kernels;
}

/* 0 for a clock, which is measured. */
static inline enum engine_source event_source(const struct event *event)
{
    if (event->code.is_clock)
        return 0;
    return event_code_is_simulated(event->code) ? ENGINE_SOURCE_SIMULATED : ENGINE_SOURCE_EXACT;
}

/* For the runner's note. Programs open many events only to see whether they exist. */
static inline void event_note_use(const struct event *event)
{
    if (!event->is_kernels && !(arena->pmu.used_sources & event_source(event)))
        arena->pmu.used_sources |= event_source(event);
}

#define EVENTS_EACH(each)                                                                          \
    for (struct event * (each) = event_at(1);                                                      \
         arena->pmu.slab && event_number(each) <= pmu_slab()->last_event; (each)++)                \
        if ((each)->serial)
/* The leader comes first. */
#define MEMBERS_EACH(member, of)                                                                   \
    for (struct event * (member) = event_at((of)->leader); (member);                               \
         (member) = event_at((member)->next_member))
#define EVENT_COUNTERS_EACH(each, event)                                                           \
    for (struct counter * (each) = counter_at((event)->first_counter); (each);                     \
         (each) = counter_at((each)->next_of_event))
#define TASK_COUNTERS_EACH(each, task)                                                             \
    for (struct counter * (each) = counter_at((task)->pmu.first_counter); (each);                  \
         (each) = counter_at((each)->next_of_task))

/* For a thread that waits for another. It needs no lock. */
void pmu_pause(void);

uint32_t pmu_lock_take(void);
void pmu_lock_release(const uint32_t *taken);
#define HOLD_PMU_LOCK AUTO(pmu_lock_release) const uint32_t pmu_lock = pmu_lock_take()

/* Whether it is there, and not one of the kernel's. This takes the lock itself. */
bool event_is_own(uint64_t serial);

/* The first of enough adjacent, empty slabs, or 0. Unlike slab_take, it closes no task. */
uint32_t pmu_take_slabs(size_t size);
void pmu_release_slabs(uint32_t first, size_t size);

/* An event that leads a group of its own and has no counter. NULL if there is no room. */
struct event *event_create(const struct perf_event_attr *attr);
void event_join(struct event *event, struct event *leader);
/* Frees it if it has neither a descriptor nor a mapping. */
void event_release(struct event *event);
/* Frees the events of the processes that ended, or made an exec, with events open. */
void events_sweep(void);
/* The same, but only for those that this child may have been the last to hold. */
void events_sweep_after(pid_t reaped);
