/* Counts the calling thread. Reading allocates nothing and takes no lock. */
#pragma once

#include "count/self/fast_read.h"
#include "os/proc/usage.h"

struct own_thread {
    struct fast_read fast_read;
    struct plan plan;
    struct instance *instance;
    pid_t tid;
    uint64_t token;              /* the thread's self_token */
    unsigned usage_fields;       /* rusage fields that replace events that perf_event refused */
    _Atomic bool may_checkpoint; /* every counter is running */
    /* Odd while `is_on` and the fields below change; see own_thread_switch. */
    unsigned changes;
    _Atomic bool is_on;
    /* While counting, the values to subtract from rusage and the clock; otherwise the counts. */
    _Atomic uint64_t usage_base[USAGE_FIELDS], elapsed_base;
};

/* Call own_thread_close whatever it returns. */
int own_thread_open(struct own_thread *own, const struct event_list *events, tly_error *error);
int own_thread_switch(struct own_thread *own, bool is_on, tly_error *error);
/* Leaves the usage figures and the elapsed time running. Returns 0 or a negative errno value. */
int own_thread_switch_counters(struct own_thread *own, bool is_on);
/* Replaces the stopped counters with ones that have the specs' present attributes, and carries
 * their counts over. No other thread may be reading. */
int own_thread_reopen(struct own_thread *own, tly_error *error);
/* A full read: fills a subtotal for each event, and renews the checkpoints of fast_read.h. */
void own_thread_read(struct own_thread *own, struct subtotal *subtotals);
/* Replaces the running counters with ones that count from 0. If it fails, they stay as they were.
 * No other thread may be reading. */
int own_thread_start_afresh(struct own_thread *own);
void own_thread_close(struct own_thread *own);

/* False in a child of fork, which may read the counters and close its copies, but no more. */
static inline bool own_thread_is_original(const struct own_thread *own)
{
    return own->fast_read.checkpoints->is_original;
}

enum {
    OWN_THREAD_MOST_EVENTS = 128 /* readings are made on the stack */
};
