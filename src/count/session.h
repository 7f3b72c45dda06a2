/* What a tly_session is. */
#pragma once

#include "count/counting.h"
#include "count/own_thread.h"

#include <tallyho.h>

/* A session of any target but the calling thread. */
struct other_target {
    struct target_spec spec;
    ARRAY(char *) argv;
    struct counting counting;
    row_list rows;
};

struct tly_session {
    tly_error error;
    struct event_list events;
    bool is_on;
    _Atomic bool has_started;   /* readers in other threads look at it */
    struct other_target *other; /* NULL for the calling thread */
    struct own_thread own;
};
