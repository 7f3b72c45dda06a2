/* poll, select and epoll. The kernel waits for the events' sockets, and what it says of each is
 * then replaced by what it would say of an event. */
#include "translator/core/dispatch.h"
#include "translator/core/sliced_wait.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/instruments/pmu/socket.h"
#include "translator/instruments/pmu/task_state.h"

#include <poll.h>
#include <sys/epoll.h>

enum {
    MAX_DESCRIPTORS = 1 << 20,
};

static struct event *own_event(uint64_t serial)
{
    struct event *event = event_with_serial(serial);
    return event && !event->is_kernels ? event : NULL;
}

static bool has_hung_up(struct event *event)
{
    return !ring_of(event) || !event->first_counter;
}

/* Comes before a wait. */
static void prepare(struct event *event, int fd)
{
    while (event->first_counter) {
        struct arena_task *task = &arena->tasks[counter_at(event->first_counter)->task];
        if (!task->tid || !task_is_in_reach(task) || task->pid == thread_current()->task->pid ||
            !task_has_ended(task))
            break;
        counters_end_task(task);
    }
    /* A process in another network namespace can leave news, but can't wake the socket. */
    if (has_hung_up(event) || event->has_news)
        socket_wake(event);
    else if (event->is_awake) /* it had hung up for lack of a ring */
        socket_drain(event, fd);
}

/* News is reported once. */
static short take_state(struct event *event, int fd)
{
    if (has_hung_up(event))
        return POLLHUP;
    socket_drain(event, fd);
    return EXCHANGE(event->has_news, false) ? POLLIN | POLLRDNORM : 0;
}

/* Returns whether the descriptor is one of our events. With `state`, the wait is over. */
static bool visit(struct thread *thread, int fd, short *state)
{
    uint64_t serial = descriptor_serial(thread, fd);
    if (!serial)
        return false;
    HOLD_PMU_LOCK;
    struct event *event = own_event(serial);
    if (event && state)
        *state = take_state(event, fd);
    else if (event)
        prepare(event, fd);
    return event;
}

/* With `ready`, the wait is over, and that is the number of entries that it found ready. */
static bool visit_polled(struct thread *thread, const long arguments[6], long *ready)
{
    struct pollfd *entries = (struct pollfd *)arguments[0], entry;
    bool has_any = false;
    for (uint32_t i = 0; i < MIN((uint32_t)arguments[1], MAX_DESCRIPTORS) &&
                         !copy_checked(&entry, &entries[i], sizeof entry);
         i++) {
        short state;
        if (!visit(thread, entry.fd, ready ? &state : NULL))
            continue;
        has_any = true;
        if (!ready)
            continue;
        state = (short)(state & (entry.events | POLLHUP));
        *ready += !!state - !!entry.revents;
        copy_checked(&entries[i].revents, &state, sizeof state);
    }
    return has_any;
}

static bool visit_selected(struct thread *thread, const long arguments[6], bool is_over)
{
    uint64_t *words = (uint64_t *)arguments[1], word;
    int end = MIN((int)arguments[0], MAX_DESCRIPTORS);
    bool has_any = false;
    short state;
    for (int first = 0; first < end && !copy_checked(&word, &words[first / 64], sizeof word);
         first += 64)
        for (int fd; word && (fd = first + __builtin_ctzll(word)) < end; word &= word - 1)
            has_any |= visit(thread, fd, is_over ? &state : NULL);
    return has_any;
}

/* A hang-up is always reported, and makes the socket readable. */
long pmu_epoll_ctl(struct thread *thread, uint64_t serial, const long arguments[6])
{
    struct epoll_event interest = {0};
    bool is_watched = (int)arguments[1] != EPOLL_CTL_DEL;
    if (!event_is_own(serial) ||
        (is_watched && copy_checked(&interest, (void *)arguments[3], sizeof interest)))
        return CALL_IS_KERNELS;
    struct epoll_event wider = {interest.events | EPOLLIN, interest.data};
    long result =
        dispatch_call(thread, SYS_epoll_ctl,
                      (const long[6]){arguments[0], arguments[1], arguments[2], (long)&wider});
    HOLD_PMU_LOCK;
    struct event *event = own_event(serial);
    if (event && !result) {
        event->epoll_fd = is_watched ? (int)arguments[0] : -1;
        event->epoll_events = interest.events;
        event->epoll_data = interest.data.u64;
    }
    return result;
}

/* Results have only the program's own data to tell which descriptors they are for. */
static bool visit_watched(int epoll_fd, struct epoll_event *results, long *count)
{
    HOLD_PMU_LOCK;
    bool has_any = false;
    EVENTS_EACH (event) {
        int fd = event->epoll_fd == epoll_fd ? descriptor_of(event) : -1;
        if (fd < 0)
            continue;
        has_any = true;
        if (!count)
            prepare(event, fd);
        struct epoll_event result;
        for (long i = 0; count && i < *count && event->is_awake; i++) {
            if (copy_checked(&result, &results[i], sizeof result) ||
                result.data.u64 != event->epoll_data)
                continue;
            result.events = take_state(event, fd) & (event->epoll_events | EPOLLHUP);
            /* After one shot, the program must hear of it, or it would never ask again. */
            if (!result.events && !(event->epoll_events & EPOLLONESHOT))
                copy_checked(&result, &results[--*count], sizeof result);
            copy_checked(&results[i], &result, sizeof result);
        }
    }
    return has_any;
}

/* Returns whether any of the descriptors is one of our events. `ready` is as for visit_polled. */
static bool visit_all(struct thread *thread, long number, const long arguments[6], long *ready)
{
    if (number == SYS_poll || number == SYS_ppoll)
        return visit_polled(thread, arguments, ready);
    if (number == SYS_select || number == SYS_pselect6)
        return visit_selected(thread, arguments, ready);
    return visit_watched(arguments[0], (struct epoll_event *)arguments[1], ready);
}

/* A task that is killed wakes nobody, so the wait must keep looking. */
long pmu_wait(struct thread *thread, long number, const long arguments[6])
{
    return is_poll_call(number) && visit_all(thread, number, arguments, NULL)
               ? sliced_wait(thread, number, arguments, visit_all)
               : CALL_IS_KERNELS;
}
