/* Counting the calling thread: one site, read with no allocation and no lock. */
#pragma once

#include "count/site.h"
#include "os/usage.h"

struct own_thread {
    struct plan plan;
    struct site *site;
    pid_t tid;
    unsigned usage_fields; /* the accounts that stand in for what perf_event doesn't give */
    /* Odd while `is_on` and the fields below change; see own_thread_switch. */
    unsigned changes;
    _Atomic bool is_on;
    /* While on, what to take off the accounts; else the counts. */
    _Atomic uint64_t usage_base[USAGE_FIELDS], elapsed_base;
};

/* Call own_thread_close whatever it returns. */
int own_thread_open(struct own_thread *own, const struct event_list *events, tly_error *error);
int own_thread_switch(struct own_thread *own, bool is_on, tly_error *error);
/* Fills a tally for each event. */
void own_thread_read(struct own_thread *own, struct tally *tallies);
void own_thread_close(struct own_thread *own);

enum {
    OWN_THREAD_MOST_EVENTS = 128 /* readings are made on the stack */
};
