/* The state of a tly_session. It counts the calling thread directly, and any other target through
 * count/counting.h. */
#pragma once

#include "count/counting.h"
#include "count/self/notifier.h"

#include <tallyho.h>

/* A session of any target but the calling thread. */
struct other_target {
    struct target_spec spec;
    ARRAY(char *) argv;
    struct counting counting;
    row_list rows;
};

struct tly_session {
    struct own_thread own;
    struct event_list events;
    pid_t pid; /* that opened it */
    bool is_on;
    _Atomic bool has_started;   /* readers in other threads look at it */
    struct other_target *other; /* NULL for the calling thread */
    struct notifier *notifier;  /* NULL until tly_notify */
    /* For the calling thread, one for each event. A concurrent reader skips them. */
    struct rate_stats *event_rates;
    bool are_event_rates_taken;
    tly_error error;
};

/* 0 if the session may be started, stopped or changed: it has not failed, and this is not a child
 * of fork, whose descriptors lead to its parent's counters. */
int session_check(const tly_session *session);
