/* poll, select and epoll. The kernel waits for the events' sockets, and what it says of each is
 * then replaced by what it would say of an event. */
#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/instruments/pmu/socket.h"
#include "translator/instruments/pmu/task_state.h"

#include <poll.h>
#include <sys/epoll.h>

enum {
    SLICE_MS = 100, /* a task that is killed wakes nobody, so poll looks this often */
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
        if (!task->tid || task->pid == thread_current()->task->pid || !task_has_ended(task))
            break;
        counters_end_task(task);
    }
    if (has_hung_up(event))
        socket_wake(event);
    else if (event->is_awake && !event->has_news) /* it had hung up for lack of a ring */
        socket_drain(event, fd);
}

/* News is reported once. */
static short take_state(struct event *event, int fd)
{
    if (has_hung_up(event))
        return POLLHUP;
    socket_drain(event, fd);
    return EXCHANGE(event->has_news, false) ? POLLIN : 0;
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

static long poll_events(struct thread *thread, long number, const long given[6])
{
    long arguments[6], left = (int)given[2];
    memcpy(arguments, given, sizeof arguments);
    for (bool is_first = true;; is_first = false) {
        if (!visit_polled(thread, arguments, NULL) && is_first)
            return CALL_IS_KERNELS;
        bool is_last = number != SYS_poll || (left >= 0 && left <= SLICE_MS);
        if (number == SYS_poll)
            arguments[2] = is_last ? left : SLICE_MS;
        long ready = dispatch_call(thread, number, arguments);
        if (ready < 0)
            return ready == CALL_NOT_BEGUN && !is_first ? -EINTR : ready;
        left -= ready ? 0 : SLICE_MS;
        visit_polled(thread, arguments, &ready);
        if (ready || is_last)
            return ready;
    }
}

static void visit_selected(struct thread *thread, const long arguments[6], bool is_over)
{
    uint64_t *words = (uint64_t *)arguments[1], word;
    short state;
    for (int first = 0; first < MIN((int)arguments[0], MAX_DESCRIPTORS) &&
                        !copy_checked(&word, &words[first / 64], sizeof word);
         first += 64)
        for (; word; word &= word - 1)
            visit(thread, first + __builtin_ctzll(word), is_over ? &state : NULL);
}

static long select_events(struct thread *thread, long number, const long arguments[6])
{
    visit_selected(thread, arguments, false);
    long ready = dispatch_call(thread, number, arguments);
    if (ready > 0)
        visit_selected(thread, arguments, true);
    return ready;
}

long pmu_epoll_ctl(uint64_t serial, const long arguments[6])
{
    struct epoll_event interest = {0};
    bool is_watched = (int)arguments[1] != EPOLL_CTL_DEL &&
                      !copy_checked(&interest, (void *)arguments[3], sizeof interest);
    HOLD_PMU_LOCK;
    struct event *event = own_event(serial);
    if (event) {
        event->epoll_fd = is_watched ? (int)arguments[0] : -1;
        event->epoll_data = interest.data.u64;
    }
    return CALL_IS_KERNELS;
}

/* Results have only the program's own data to tell which descriptors they are for. */
static bool visit_watched(int epoll_fd, struct epoll_event *results, long count)
{
    HOLD_PMU_LOCK;
    bool has_any = false;
    EVENTS_EACH (event) {
        int fd = event->epoll_fd == epoll_fd ? descriptor_of(event) : -1;
        if (fd < 0)
            continue;
        has_any = true;
        if (!results)
            prepare(event, fd);
        struct epoll_event result;
        for (long i = 0; i < count && event->is_awake; i++) {
            if (copy_checked(&result, &results[i], sizeof result) ||
                result.data.u64 != event->epoll_data)
                continue;
            result.events = take_state(event, fd) ?: EPOLLIN;
            copy_checked(&results[i], &result, sizeof result);
        }
    }
    return has_any;
}

static long epoll_events(struct thread *thread, long number, const long arguments[6])
{
    if (!visit_watched(arguments[0], NULL, 0))
        return CALL_IS_KERNELS;
    long count = dispatch_call(thread, number, arguments);
    if (count > 0)
        visit_watched(arguments[0], (struct epoll_event *)arguments[1], count);
    return count;
}

long pmu_wait(struct thread *thread, long number, const long arguments[6])
{
    if (number == SYS_poll || number == SYS_ppoll)
        return poll_events(thread, number, arguments);
    return number == SYS_select || number == SYS_pselect6 ? select_events(thread, number, arguments)
                                                          : epoll_events(thread, number, arguments);
}
