/* A call every N events, for a session of the calling thread. Include <tallyho.h> instead. */
#ifndef TALLYHO_NOTIFY_H
#define TALLYHO_NOTIFY_H

#include <tallyho/types.h>

/* It and its counts last for the callback only. Later releases add fields at the end. */
typedef struct tly_overflow {
    tly_session *session;
    const char *event;
    uint64_t ip; /* of the instruction, give or take the hardware's skid */
    int pid, tid;
    uint64_t period; /* the one in force */
    uint64_t missed; /* periods that ended with no call, since this event's last one */
    /* All the session's events. Those that the kernel groups with this one, which are the software
     * events or the hardware ones, are as at the overflow. The others are as at the call. */
    const tly_count *counts;
    size_t event_count, index; /* counts[index] is this event's */
} tly_overflow;

typedef void tly_callback(const tly_overflow *overflow, void *context);

typedef enum tly_delivery {
    /* In the counted thread, from a handler of SIGURG that passes other SIGURGs to the handler
     * before it. The callback may call async-signal-safe functions, tly_read, tly_start, tly_stop
     * and tly_notify_period. It may not allocate, lock, use stdio or longjmp out. */
    TLY_DELIVER_IN_THREAD,
    /* From tly_notify_dispatch, with no signal. The callback may do anything but close the session
     * or add notifications to it. */
    TLY_DELIVER_BY_FD,
} tly_delivery;

/* Zero it, and set `size` to its size. */
typedef struct tly_notify_options {
    size_t size;
    tly_callback *callback;
    void *context;
    uint64_t period;
    /* These three need TLY_DELIVER_IN_THREAD. */
    uint64_t later_period;   /* from the first notification on; 0 keeps `period` */
    uint64_t seed;           /* the same seed draws the same periods */
    unsigned jitter_percent; /* each period is drawn evenly from this far either side; up to 99 */
    tly_delivery delivery;
} tly_notify_options;

/* Calls `callback` in the counted thread each time that the event, named as in tly_open, has
 * counted another `period`, across any number of stops and starts. Call it from that thread, while
 * no other uses the session. It begins a new period for each of the session's notifications, and
 * replaces one on the same event. If the event can't notify, the session fails and says why. */
TLY_API int tly_notify(tly_session *session, const char *event, uint64_t period,
                       tly_callback *callback, void *context);
TLY_API int tly_notify_with(tly_session *session, const char *event,
                            const tly_notify_options *options);

/* Begins a period of this length now, and keeps to it. Gives -ENOENT if the event has no
 * notification, -EINVAL for a period that the kernel refuses, and -EBUSY to any thread but the
 * counted one while the session runs. None of these fails the session. */
TLY_API int tly_notify_period(tly_session *session, const char *event, uint64_t period);

/* A descriptor for poll or epoll, which the session owns. It is reported readable once for each
 * batch of TLY_DELIVER_BY_FD notifications, so call tly_notify_dispatch every time. */
TLY_API int tly_notify_fd(tly_session *session);
/* Runs the waiting callbacks and returns how many. It never blocks. One thread at a time may call
 * it, also while the counted thread runs, starts and stops the session, or has ended. */
TLY_API int tly_notify_dispatch(tly_session *session);

/* How many periods have ended, and how many calls were made. Once the session is stopped and
 * dispatched, the difference is what was missed. */
TLY_API int tly_notify_totals(tly_session *session, const char *event, uint64_t *due,
                              uint64_t *delivered);

#endif
