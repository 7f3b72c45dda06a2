/* A callback every N events, for a session of the calling thread. Include <tallyho.h> instead. */
#ifndef TALLYHO_NOTIFY_H
#define TALLYHO_NOTIFY_H

#include <tallyho/types.h>

/* This struct and its counts are valid only during the callback. Later releases add fields at the
 * end. */
typedef struct tly_overflow {
    tly_session *session;
    const char *event;
    uint64_t ip; /* the address of the instruction, subject to the hardware's skid */
    int pid, tid;
    uint64_t period; /* the current period */
    uint64_t missed; /* periods that got no callback, since this event's previous callback */
    /* The counts of all the session's events. Software events form one event group, and hardware
     * events another. The events in this event's group were read at the overflow, and the others
     * when the callback was made. */
    const tly_count *counts;
    size_t event_count, index; /* counts[index] is this event's */
} tly_overflow;

typedef void tly_callback(const tly_overflow *overflow, void *context);

typedef enum tly_delivery {
    /* The callback runs in the counted thread, in a SIGURG handler. Other SIGURG signals are passed
     * to the handler that was installed before. The callback may call async-signal-safe functions,
     * tly_read, tly_start, tly_stop and tly_notify_period. It must not allocate, lock, use stdio or
     * leave by longjmp. */
    TLY_DELIVER_IN_THREAD,
    /* The callback runs in tly_notify_dispatch, and no signal is used. It may do anything except
     * close the session or add notifications to it. */
    TLY_DELIVER_BY_FD,
} tly_delivery;

/* Zero it, and set `size` to its size. */
typedef struct tly_notify_options {
    size_t size;
    tly_callback *callback;
    void *context;
    uint64_t period;
    /* These three need TLY_DELIVER_IN_THREAD. */
    uint64_t later_period;   /* the period after the first one; 0 keeps `period` */
    uint64_t seed;           /* the same seed draws the same periods */
    unsigned jitter_percent; /* varies each period uniformly by up to this; at most 99 */
    tly_delivery delivery;
} tly_notify_options;

/* Calls `callback` in the counted thread each time that `event` has counted another `period`,
 * across any number of stops and starts. Name the event as in tly_open. Call this from the counted
 * thread, while no other thread is using the session.
 *
 * It replaces any notification on the same event, and restarts the periods of the session's other
 * notifications. If the event can't notify, the session fails, and its error says why. */
TLY_API int tly_notify(tly_session *session, const char *event, uint64_t period,
                       tly_callback *callback, void *context);
TLY_API int tly_notify_with(tly_session *session, const char *event,
                            const tly_notify_options *options);

/* Changes the period, and starts a new one now. Returns -ENOENT if the event has no notification,
 * -EINVAL if the kernel refuses the period, and -EBUSY if the session is running and the caller is
 * not the counted thread. The session remains usable after these errors. */
TLY_API int tly_notify_period(tly_session *session, const char *event, uint64_t period);

/* Returns a descriptor for poll or epoll, which the session owns. It is reported readable only once
 * for each batch of TLY_DELIVER_BY_FD notifications, so call tly_notify_dispatch every time. */
TLY_API int tly_notify_fd(tly_session *session);
/* Runs the pending callbacks and returns their number, without blocking. Only one thread at a time
 * may call it. The counted thread may meanwhile run, start or stop the session, or have ended. */
TLY_API int tly_notify_dispatch(tly_session *session);

/* Stores the number of periods that have ended in `due`, and the number of callbacks made in
 * `delivered`. Once the session is stopped and all callbacks are dispatched, the difference is the
 * number that were missed. */
TLY_API int tly_notify_totals(tly_session *session, const char *event, uint64_t *due,
                              uint64_t *delivered);

#endif
