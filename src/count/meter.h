/* A meter is one way of counting: perf_event, resource usage, the exact engine, or breakpoints on
 * functions. Each reports running totals for the events that it can count. The aggregator derives
 * intervals, totals and estimates from those, in the same way for every meter. */
#pragma once

#include "count/result/row.h"

#include <pthread.h>

/* Running totals. A meter that never multiplexes leaves both times equal, or 0. */
struct reading {
    uint64_t raw;
    uint64_t enabled_ns; /* for how long it could have been counted */
    uint64_t running_ns; /* for how long it was */
};

static inline uint64_t reading_growth(uint64_t now, uint64_t before)
{
    return now - MIN(now, before);
}

static inline uint64_t reading_waiting_ns(const struct reading *reading)
{
    return reading_growth(reading->enabled_ns, reading->running_ns);
}

static inline struct reading reading_since(const struct reading *now, const struct reading *before)
{
    uint64_t running_ns = reading_growth(now->running_ns, before->running_ns);
    uint64_t waiting_ns = reading_growth(reading_waiting_ns(now), reading_waiting_ns(before));
    return (struct reading){reading_growth(now->raw, before->raw), running_ns + waiting_ns,
                            running_ns};
}

static inline void reading_add(struct reading *sum, const struct reading *part)
{
    sum->raw += part->raw;
    sum->enabled_ns += part->enabled_ns;
    sum->running_ns += part->running_ns;
}

/* What one event has counted in one part of the target since the start. */
struct subtotal {
    size_t event;       /* its index in the event list */
    struct split split; /* of the kind that was asked for, or SPLIT_NONE */
    struct reading reading;
    tly_status status; /* TLY_COUNTED if there is a reading; the aggregator decides on estimates */
    tly_source source;
    bool is_user_only;
    bool has_ended;     /* this part will count no more */
    const char *reason; /* must live as long as the meter */
};

typedef ARRAY(struct subtotal) subtotal_list;

/* Keeps the worse status, with its reason. Of two reasons for one status it keeps the first. */
static inline void subtotal_add_status(struct subtotal *subtotal, tly_status status,
                                       const char *reason)
{
    if (status_worse(subtotal->status, status) != subtotal->status) {
        subtotal->status = status;
        subtotal->reason = reason;
    } else if (status == subtotal->status && !subtotal->reason) {
        subtotal->reason = reason;
    }
}

static inline void subtotal_add(struct subtotal *sum, const struct subtotal *subtotal)
{
    reading_add(&sum->reading, &subtotal->reading);
    sum->is_user_only |= subtotal->is_user_only;
    sum->has_ended &= subtotal->has_ended;
    sum->split.command = sum->split.command ?: subtotal->split.command;
    subtotal_add_status(sum, subtotal->status, subtotal->reason);
}

/* Appends it or, if it is unsplit, adds it to its event's subtotal in the list, so that memory does
 * not grow with the number of threads. False if memory ran out. */
static inline bool subtotals_merge(subtotal_list *list, const struct subtotal *subtotal)
{
    for (size_t i = 0; subtotal->split.kind == SPLIT_NONE && i < list->count; i++) {
        if (list->items[i].event == subtotal->event) {
            subtotal_add(&list->items[i], subtotal);
            return true;
        }
    }
    return ARRAY_PUSH(list, *subtotal);
}

static inline bool split_is_by_task(enum split_kind kind)
{
    return kind == SPLIT_THREAD || kind == SPLIT_PROCESS;
}

/* Whether this thread's name is that of its part. */
static inline bool split_takes_name(enum split_kind kind, int pid, int tid)
{
    return kind == SPLIT_THREAD || (kind == SPLIT_PROCESS && tid == pid);
}

/* The part that a thread belongs to, in a split by thread or by process. */
static inline struct split split_of_task(enum split_kind kind, int pid, int tid, const char *name)
{
    struct split split = SPLIT_OF(kind);
    split.pid = pid;
    split.tid = kind == SPLIT_THREAD ? tid : -1;
    split.command = split_takes_name(kind, pid, tid) ? name : NULL;
    return split;
}

#define NOTE_FOLLOWED_SWITCHES                                                                     \
    "includes a switch for each signal, exec and new thread, where following stops the target"

/* The first member of each meter's own struct. See counting_add_meter. */
struct meter {
    const struct meter_ops *ops;
    struct counting *counting;
    pthread_mutex_t lock; /* triggers and the follower call the meter from their own threads */
};

/* Only `read` is required. */
struct meter_ops {
    size_t size; /* of the meter's own struct */
    /* Called just before the target is released. It enables the meter unless `starts_disabled`. */
    int (*start)(struct meter *meter, tly_error *error);
    /* Pauses or resumes counting in one followed thread, or in the whole target if `tid` is -1. */
    int (*enable)(struct meter *meter, pid_t tid, bool is_on, tly_error *error);
    /* Does any periodic work that is due. Returns when to call it again, or 0 for never. */
    uint64_t (*poll)(struct meter *meter);
    /* Appends a subtotal for each of its events in each part of the target, ended parts included.
     * The call with `is_last` comes after target_finish. */
    int (*read)(struct meter *meter, bool is_last, subtotal_list *subtotals, tly_error *error);
    /* For a meter that tracks tasks itself: whether any has outlived the command. */
    bool (*has_running_tasks)(struct meter *meter);
    /* Releases what the meter holds, even if it was only partly opened. */
    void (*close)(struct meter *meter);
};
